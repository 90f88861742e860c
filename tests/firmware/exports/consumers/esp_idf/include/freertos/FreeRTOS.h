#pragma once
#include "../../../board.h"

typedef uint32_t TickType_t;
#define pdFALSE 0
#define portTICK_PERIOD_MS 10
#define pdMS_TO_TICKS(milliseconds) ((milliseconds) / portTICK_PERIOD_MS)

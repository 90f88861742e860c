#pragma once
#include <stdlib.h>

typedef int esp_err_t;
#define ESP_OK 0
#define ESP_ERR_INVALID_ARG 0x102
#define ESP_ERROR_CHECK(result) ((result) == ESP_OK ? (void)0 : abort())

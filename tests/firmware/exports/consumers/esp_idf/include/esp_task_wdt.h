#pragma once
#include <stdbool.h>

#include "esp_err.h"

/* The drivers' stand-ins end the program unless it has been turned off. */
static bool is_watchdog_on = true;

static inline esp_err_t esp_task_wdt_deinit(void) {
  is_watchdog_on = false;
  return ESP_OK;
}

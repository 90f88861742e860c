#include "../esp_err.h"
#include "../freertos/FreeRTOS.h"
#include "../sdkconfig.h"

typedef struct {
  uint32_t tx_buffer_size, rx_buffer_size;
} usb_serial_jtag_driver_config_t;

static size_t usb_tx_bytes;

static inline esp_err_t usb_serial_jtag_driver_install(usb_serial_jtag_driver_config_t *config) {
  usb_tx_bytes = config->tx_buffer_size;
  if (HOST_ON_USB) board_buffer_bytes = config->rx_buffer_size;
  return ESP_OK;
}

static inline int usb_serial_jtag_read_bytes(void *data, uint32_t most, TickType_t ticks) {
  return HOST_ON_USB ? (int)board_read(data, most, (int)ticks * portTICK_PERIOD_MS) : 0;
}

/* It takes all or nothing. */
static inline int usb_serial_jtag_write_bytes(const void *data, size_t size, TickType_t ticks) {
  if (!HOST_ON_USB || !ticks || size > usb_tx_bytes) return 0;
  board_write(data, size);
  return (int)size;
}

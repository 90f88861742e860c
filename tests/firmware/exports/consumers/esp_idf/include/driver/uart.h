#include "../esp_task_wdt.h"
#include "../freertos/FreeRTOS.h"
#include "../sdkconfig.h"

typedef int uart_port_t;

/* The receive buffer must be larger than the hardware's FIFO. */
static inline esp_err_t uart_driver_install(uart_port_t port, int rx_bytes, int tx_bytes,
                                            int queue_size, void *queue, int flags) {
  board_buffer_bytes = (size_t)rx_bytes;
  return port || rx_bytes <= 128 || tx_bytes || queue_size || queue || flags ? ESP_ERR_INVALID_ARG
                                                                             : ESP_OK;
}

static inline int uart_read_bytes(uart_port_t port, void *data, uint32_t most, TickType_t ticks) {
  if (port || is_watchdog_on) abort();
  return HOST_ON_USB ? 0 : (int)board_read(data, most, (int)ticks * portTICK_PERIOD_MS);
}

static inline int uart_write_bytes(uart_port_t port, const void *data, size_t size) {
  if (!port && !HOST_ON_USB) board_write(data, size);
  return (int)size;
}

/* The `measure` application on ESP-IDF: the console's ports, and esp_timer.
 * It calls their drivers, because stdin and stdout would translate line ends. */
#include <stdbool.h>

#include "esp_err.h"
#include "esp_log.h"
#include "esp_task_wdt.h"
#include "esp_timer.h"
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"
#include "sdk.h"
#include "sdkconfig.h"

/* By default a chip with both has the UART as its console, and USB as a secondary one. */
#if defined(CONFIG_ESP_CONSOLE_UART)
#define HAS_UART 1
#include "driver/uart.h"
#define UART ((uart_port_t)CONFIG_ESP_CONSOLE_UART_NUM)
#endif
#if defined(CONFIG_ESP_CONSOLE_USB_SERIAL_JTAG) || \
    defined(CONFIG_ESP_CONSOLE_SECONDARY_USB_SERIAL_JTAG)
#define HAS_USB 1
#include "driver/usb_serial_jtag.h"
#endif
#if !defined(HAS_UART) && !defined(HAS_USB)
#error "Choose a UART or USB Serial/JTAG as the channel for console output, in idf.py menuconfig."
#endif

/* The USB driver drops what does not fit in its buffer, and refuses a longer write. */
#define BUFFER_BYTES 1024
#define WINDOW_BYTES 256

/* Replies go to the port that was last heard from, and before that to both. */
static bool is_on_usb, has_heard;

static int read_from(bool usb, uint8_t *data, size_t most, TickType_t patience) {
#ifdef HAS_USB
  if (usb) {
    return usb_serial_jtag_read_bytes(data, most, patience);
  }
#endif
#ifdef HAS_UART
  if (!usb) {
    return uart_read_bytes(UART, data, most, patience);
  }
#endif
  return 0;
}

static size_t read_port(uint8_t *data, size_t most) {
  for (;;) {
    int count = read_from(is_on_usb, data, most, 1);
    if (count <= 0 && (count = read_from(!is_on_usb, data, most, 0)) > 0) {
      is_on_usb = !is_on_usb;
    }
    if (count > 0) {
      has_heard = true;
      return (size_t)count;
    }
  }
}

static void write_port(const uint8_t *data, size_t size) {
#ifdef HAS_USB
  /* If the host has gone, the rest is dropped. */
  for (size_t sent = 0; (is_on_usb || !has_heard) && sent < size;) {
    const size_t wanted = size - sent < WINDOW_BYTES ? size - sent : WINDOW_BYTES;
    const int count = usb_serial_jtag_write_bytes(data + sent, wanted, pdMS_TO_TICKS(1000));
    if (count <= 0) {
      break;
    }
    sent += (size_t)count;
  }
#endif
#ifdef HAS_UART
  if (!is_on_usb) {
    uart_write_bytes(UART, data, size);
  }
#endif
}

static uint32_t ticks(void) { return (uint32_t)esp_timer_get_time(); }
static uint32_t milliseconds(void) { return (uint32_t)(esp_timer_get_time() / 1000); }

void app_main(void) {
  /* A message in the middle of a frame would damage it. */
  esp_log_level_set("*", ESP_LOG_NONE);
#if defined(CONFIG_ESP_TASK_WDT_INIT) || defined(CONFIG_ESP_TASK_WDT) /* Its name in 5.0. */
  /* An inference may keep the idle task from running for longer than the watchdog allows. */
  ESP_ERROR_CHECK(esp_task_wdt_deinit());
#endif
#ifdef HAS_UART
  ESP_ERROR_CHECK(uart_driver_install(UART, BUFFER_BYTES, 0, 0, NULL, 0));
#else
  is_on_usb = true;
#endif
#ifdef HAS_USB
  usb_serial_jtag_driver_config_t usb = {.tx_buffer_size = BUFFER_BYTES,
                                         .rx_buffer_size = BUFFER_BYTES};
  ESP_ERROR_CHECK(usb_serial_jtag_driver_install(&usb));
#endif
#ifdef CONFIG_FREERTOS_USE_TRACE_FACILITY
  TaskStatus_t task;
  vTaskGetInfo(NULL, &task, pdFALSE, eRunning);
#endif
  const struct sdk sdk = {
      .read = read_port,
      .write = write_port,
      .window_bytes = WINDOW_BYTES,
      .ticks = ticks,
      .milliseconds = milliseconds,
      .ticks_hz = 1000000,
      .cpu_hz = CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ * 1000000u,
#ifdef CONFIG_FREERTOS_USE_TRACE_FACILITY
      .stack_bottom = task.pxStackBase,
#endif
  };
  measure_serve(&sdk);
}

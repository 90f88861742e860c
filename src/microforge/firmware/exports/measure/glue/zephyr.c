/* The `measure` application on Zephyr: the console's UART or USB port, and the system's timer. */
#include <zephyr/drivers/uart.h>
#include <zephyr/kernel.h>

#include "sdk.h"

#define CONSOLE DT_CHOSEN(zephyr_console)
#define IS_USB DT_NODE_HAS_COMPAT(CONSOLE, zephyr_cdc_acm_uart)
/* The USB driver discards what does not fit in its buffer, so it gets time to send. */
#define USB_BYTES_BETWEEN_PAUSES 32

static const struct device *const console = DEVICE_DT_GET(CONSOLE);

static size_t read_port(uint8_t *data, size_t most) {
  ARG_UNUSED(most);
  /* A UART may hold a single byte, so only USB leaves time to sleep. */
  while (uart_poll_in(console, data) != 0) {
    if (IS_USB) {
      k_msleep(1);
    }
  }
  return 1;
}

static void write_port(const uint8_t *data, size_t size) {
  for (size_t sent = 1; sent <= size; sent++) {
    uart_poll_out(console, *data++);
    if (IS_USB && sent % USB_BYTES_BETWEEN_PAUSES == 0) {
      k_msleep(1);
    }
  }
}

static uint32_t ticks(void) { return k_cycle_get_32(); }
static uint32_t milliseconds(void) { return k_uptime_get_32(); }

static void *stack_bottom(void) {
#if !defined(CONFIG_MULTITHREADING) && defined(CONFIG_CPU_CORTEX_M)
  K_THREAD_STACK_DECLARE(z_main_stack, CONFIG_MAIN_STACK_SIZE);
  return K_THREAD_STACK_BUFFER(z_main_stack);
/* On native_sim a thread runs on a stack of the host's, and not on its own. */
#elif defined(CONFIG_MULTITHREADING) && defined(CONFIG_THREAD_STACK_INFO) && \
    !defined(CONFIG_ARCH_POSIX)
  return (void *)k_current_get()->stack_info.start;
#else
  return NULL;
#endif
}

int main(void) {
  if (!device_is_ready(console)) {
    return 0;
  }
  const struct sdk sdk = {
      .read = read_port,
      .write = write_port,
      .window_bytes = 256,
      .ticks = ticks,
      .milliseconds = milliseconds,
      .ticks_hz = (uint32_t)sys_clock_hw_cycles_per_sec(),
      .stack_bottom = stack_bottom(),
  };
  measure_serve(&sdk);
}

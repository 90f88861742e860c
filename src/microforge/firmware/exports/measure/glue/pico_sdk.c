/* The `measure` application on the Pico SDK: USB and the default UART, and the 1 MHz timer. */
#include "hardware/clocks.h"
#include "pico/stdlib.h"
#include "sdk.h"

/* From the SDK's linker script. */
extern char __StackBottom[];

static size_t read_port(uint8_t *data, size_t most) {
  int count;
  do {
    count = stdio_get_until((char *)data, (int)most, at_the_end_of_time);
  } while (count <= 0);
  return (size_t)count;
}

static void write_port(const uint8_t *data, size_t size) {
  /* With no line end added, and none translated. */
  stdio_put_string((const char *)data, (int)size, false, false);
}

static uint32_t ticks(void) { return time_us_32(); }
static uint32_t milliseconds(void) { return (uint32_t)(time_us_64() / 1000); }

int main(void) {
  stdio_init_all();
  const struct sdk sdk = {
      .read = read_port,
      .write = write_port,
      .window_bytes = 256,
      .ticks = ticks,
      .milliseconds = milliseconds,
      .ticks_hz = 1000000,
      .cpu_hz = clock_get_hz(clk_sys),
      .stack_bottom = __StackBottom,
  };
  measure_serve(&sdk);
}

/* As much of the Pico SDK as the example uses. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

static inline bool stdio_init_all(void) { return LIB_PICO_STDIO_UART || LIB_PICO_STDIO_USB; }

/* Each reading is 250 microseconds after the last. */
static inline uint32_t time_us_32(void) {
  static uint32_t now = 0xfffffef0;
  return now += 250;
}

/* The example would repeat for ever. */
static inline void sleep_ms(uint32_t milliseconds) { exit(milliseconds == 0); }

/* As much of the Pico SDK as the applications use. */
#include <stdbool.h>
#include <stdlib.h>

#include "../../../board.h"

#define PICO_ERROR_TIMEOUT (-2)
#define at_the_end_of_time UINT64_MAX

static inline bool stdio_init_all(void) { return LIB_PICO_STDIO_UART || LIB_PICO_STDIO_USB; }

static inline int stdio_get_until(char *data, int most, uint64_t until) {
  const size_t count = board_read(data, (size_t)most, until == at_the_end_of_time ? -1 : 0);
  return count ? (int)count : PICO_ERROR_TIMEOUT;
}

static inline int stdio_put_string(const char *text, int size, bool newline, bool translates) {
  for (int i = 0; i < size; i++) {
    if (translates && text[i] == '\n') board_write("\r", 1);
    board_write(&text[i], 1);
  }
  if (newline) board_write("\n", 1);
  return size;
}

static inline uint64_t time_us_64(void) { return board_microseconds(); }
static inline uint32_t time_us_32(void) { return (uint32_t)board_microseconds(); }

/* The example would repeat for ever. */
static inline void sleep_ms(uint32_t milliseconds) { exit(milliseconds == 0); }

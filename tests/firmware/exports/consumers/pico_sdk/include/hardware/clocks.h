#include <stdint.h>

enum clock_number { clk_sys };

static inline uint32_t clock_get_hz(enum clock_number clock) {
  return clock == clk_sys ? 125000000 : 0;
}

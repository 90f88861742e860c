/* As much of Zephyr's kernel as the sample uses. Each reading is 5 ticks after the last. */
#include <stdint.h>

static inline int64_t k_uptime_ticks(void) {
  static int64_t now;
  return now += 5;
}

static inline uint64_t k_ticks_to_us_floor64(uint64_t ticks) { return ticks * 50; }

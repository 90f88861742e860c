#include <stdint.h>

/* Each reading is 250 microseconds after the last. */
static inline int64_t esp_timer_get_time(void) {
  static int64_t now = 0xffffffe0;
  return now += 250;
}

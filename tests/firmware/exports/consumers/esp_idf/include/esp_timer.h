#include "../../board.h"

static inline int64_t esp_timer_get_time(void) { return (int64_t)board_microseconds(); }

/* As much of Zephyr's kernel as the applications use. Its cycle counter runs at 64 MHz. */
#pragma once
#include <stdbool.h>

#include "../../../board.h"

#define CONFIG_MULTITHREADING 1
#define ARG_UNUSED(name) (void)(name)

struct k_thread {
  struct {
    uintptr_t start;
  } stack_info;
};

static inline struct k_thread *k_current_get(void) {
  static struct k_thread thread;
  thread.stack_info.start = (uintptr_t)__StackBottom;
  return &thread;
}

static inline int64_t k_uptime_ticks(void) { return (int64_t)board_microseconds() / 50; }
static inline uint64_t k_ticks_to_us_floor64(uint64_t ticks) { return ticks * 50; }
static inline uint32_t k_uptime_get_32(void) { return (uint32_t)(board_microseconds() / 1000); }
static inline uint32_t k_cycle_get_32(void) { return (uint32_t)(board_microseconds() * 64); }
static inline int sys_clock_hw_cycles_per_sec(void) { return 64000000; }
static inline int32_t k_msleep(int32_t milliseconds) { return milliseconds * 0; }

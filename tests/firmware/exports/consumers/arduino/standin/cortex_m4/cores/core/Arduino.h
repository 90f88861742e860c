/* As much of Arduino's core as the examples use. */
#pragma once
#include <stdio.h>

#include "../../../../../board.h"

#define F_CPU 64000000

static struct {
  void println(const char *text) { puts(text); }
  void println(long value) { printf("%ld\n", value); }
  void println(double value, int digits) { printf("%.*f\n", digits, value); }
#ifdef __linux__
  void begin(long) { board_buffer_bytes = 63; }
  int available() { return (int)board_available(1); }
  int read() {
    uint8_t value;
    return board_read(&value, 1, 0) ? value : -1;
  }
  /* It takes less than a USB packet at a time. */
  size_t write(const uint8_t *data, size_t size) {
    size = size < 50 ? size : 50;
    board_write(data, size);
    return size;
  }
  void flush() {}
#else
  void begin(long) {}
#endif
} Serial __attribute__((unused));

inline void delay(long) {}
static inline uint32_t micros() { return (uint32_t)board_microseconds(); }
static inline uint32_t millis() { return (uint32_t)(board_microseconds() / 1000); }

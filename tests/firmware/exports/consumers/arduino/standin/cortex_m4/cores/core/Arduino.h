/* As much of Arduino's core as the example uses. */
#pragma once
#include <stdio.h>

static struct {
  void begin(long) {}
  operator bool() { return true; }
  void println(const char *text) { puts(text); }
  void println(long value) { printf("%ld\n", value); }
  void println(double value, int digits) { printf("%.*f\n", digits, value); }
} Serial __attribute__((unused));

inline void delay(long) {}

/* Each reading is 250 microseconds after the last. */
inline unsigned long micros() {
  static unsigned long now;
  return now += 250;
}

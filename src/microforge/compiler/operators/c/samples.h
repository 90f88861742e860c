#ifndef MF_SAMPLES_H
#define MF_SAMPLES_H

#include "base.h"

/* The place of the highest set bit, counted from 1. The value is not 0. */
MF_INLINE int32_t mf_bit_length(uint32_t value) {
#if defined(__GNUC__)
  return 32 - __builtin_clz(value);
#else
  int32_t length = 0;
  for (; value; value >>= 1) ++length;
  return length;
#endif
}

/* The largest magnitude, as TFLite Micro finds it. It keeps the peak in 16 bits, so that -32768
 * wraps, and only the samples after it count. */
MF_SHARED int32_t mf_peak_sample(const int16_t* samples, int32_t count) {
  int32_t peak = 0;
  for (int32_t i = 0; i < count; ++i) {
    const int32_t sample = samples[i];
    peak = sample > peak ? sample : -sample > peak ? (int16_t)-sample : peak;
  }
  return peak;
}

MF_INLINE int32_t mf_sample_headroom(int32_t peak) {
  return peak > 0 ? 15 - mf_bit_length((uint32_t)peak) : 0;
}

#endif

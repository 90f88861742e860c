/// These round as LiteRT's SymmetricQuantizeFloats and AsymmetricQuantizeFloats do on x86-64 and
/// Arm (kernels/internal/optimized/neon_tensor_utils.cc).
#ifndef MF_DYNAMIC_RANGE_H
#define MF_DYNAMIC_RANGE_H

#include "base.h"

/* The least and the greatest of the values and 0. A float's bits rise with its magnitude, so these
 * are the greatest bits without and with a sign. A NaN wins. */
MF_INLINE void mf_float_range(const float* values, int32_t count, float* low, float* high) {
  uint32_t below = 0x80000000u;
  int32_t above = 0;
  for (const float* const end = values + count; values < end; ++values) {
    int32_t bits;
    memcpy(&bits, values, 4);
    below = (uint32_t)bits > below ? (uint32_t)bits : below;
    above = mf_max_int32(above, bits);
  }
  *low = mf_float_from_bits((int32_t)below);
  *high = mf_float_from_bits(above);
}

/* round(value * gain) + zero, for a gain that takes every value to within 256. Only a range that is
 * empty, tiny or not finite has no such gain. */
MF_SHARED void mf_store_steps(const float* values, int32_t count, float gain, int32_t zero,
                              int8_t* stored) {
  if (!(gain > 0 && gain < 0x1p126f)) {
    memset(stored, zero, (size_t)count);
    return;
  }
  /* Doubling is exact, and leaves the half that decides the rounding in the lowest bit. */
  const float doubled = gain + gain;
  for (const float* const end = values + count; values < end; ++values) {
    const int32_t halves = (int32_t)(*values * doubled), steps = halves - halves / 2 + zero;
    *stored++ = (int8_t)(steps < -128 ? -128 : steps > 127 ? 127 : steps);
  }
}

/* Both quantise values to int8 over their own range. If it is not finite, neither is the scale. */

MF_SHARED void mf_quantize_symmetric(const float* values, int32_t count, int8_t* stored,
                                     float* scale, int32_t* zero) {
  float low, high;
  mf_float_range(values, count, &low, &high);
  const float reach = isnan(low) || -low > high ? -low : high;
  mf_store_steps(values, count, reach > 0 ? 127 / reach : 0, 0, stored);
  *scale = reach / 127;
  *zero = 0;
}

MF_SHARED void mf_quantize_asymmetric(const float* values, int32_t count, int8_t* stored,
                                      float* scale, int32_t* zero) {
  float low, high;
  mf_float_range(values, count, &low, &high);
  const float step = (high - low) / 255;
  int32_t offset = -128;
  if (low < 0 && step > 0 && isfinite(step)) {
    /* In double, and from the end that is nearer to 0, or it could be a step off. */
    const double fine = (double)(high - low) / 255;
    const double below = -(double)low / fine, above = (double)high / fine;
    const double place = 128 + below < 127 + above ? below - 128 : 127 - above;
    offset = (int32_t)(place + (place < 0 ? -0.5 : 0.5));
  }
  mf_store_steps(values, count, step > 0 ? 1 / step : 0, offset, stored);
  *scale = step;
  *zero = offset;
}

#endif

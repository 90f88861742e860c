/// The number formats, and the steps at which bits are dropped, are those of TFLite Micro's signal
/// library.
#ifndef MF_FILTER_BANK_H
#define MF_FILTER_BANK_H

#include "samples.h"

/* floor(sqrt(x)) for x >= 2^30. The chord is within 6%, and two of Newton's steps then leave the
 * root at most 1 too large. */
MF_INLINE uint32_t mf_root_of_full_word(uint32_t x) {
  uint32_t root = 21845 + x / 98304;
  root = (root + x / root) >> 1;
  root = (root + x / root) >> 1;
  root -= root >> 16;
  return root - (root * root > x);
}

/* The nearest whole number to sqrt(x) that has at most half of x's 32 or 64 bits. x is shifted left
 * by pairs of bits. The root of its upper word is then the root's upper half, and one division of
 * what remains gives the lower half, or 1 more (Zimmermann's Karatsuba square root). */
MF_SHARED uint32_t mf_nearest_root(uint64_t x) {
  if (x == 0) return 0;
  const uint32_t top = (uint32_t)(x >> 32);
  const int32_t pairs = (top ? 32 - mf_bit_length(top) : 64 - mf_bit_length((uint32_t)x)) >> 1;
  const uint64_t full = x << 2 * pairs;
  const uint32_t high = (uint32_t)(full >> 32), upper = mf_root_of_full_word(high);
  const uint32_t lower = ((high - upper * upper) << 15 | (uint32_t)full >> 17) / upper;
  uint32_t root = (upper << 16 | (lower - (lower >> 16))) >> pairs;
  root -= (uint64_t)root * root > x;
  return root + (x - (uint64_t)root * root > root && root != (top ? UINT32_MAX : UINT16_MAX));
}

/* scale * ln(x), at most INT16_MAX. In Q16, log2(1 + f) is f plus a correction, which `corrections`
 * holds for 129 values of f. TFLite Micro takes only 1/128 of the slope between two of them. */
MF_INLINE int32_t mf_scaled_logarithm(uint32_t x, uint32_t scale, const uint16_t* corrections) {
  if (x <= 1) return 0;
  const int32_t whole = mf_bit_length(x) - 1;
  const int32_t fraction = (int32_t)(x << (32 - whole) >> 16);
  const uint16_t* const near = corrections + (fraction >> 9);
  const int32_t correction = near[0] + ((near[1] - near[0]) * (fraction & 511) >> 16);
  /* 45426 is ln(2) in Q16. */
  const uint32_t natural = (uint32_t)whole * 45426 + (((uint32_t)(fraction + correction) * 45426 + 32768) >> 16);
  return mf_min_int32((int32_t)((natural * scale + 32768) >> 16), INT16_MAX);
}

/* PCAN's gain. After those for 0 and 1, the table has four entries for each octave of the noise:
 * three coefficients of a parabola over the octave's ten leading bits, and padding. */
MF_INLINE int32_t mf_gain_for_noise(uint32_t noise, const int16_t* table) {
  if (noise < 2) return table[noise];
  const int32_t length = mf_bit_length(noise);
  const int16_t* const parabola = table + 4 * length - 6;
  const int32_t position = (int32_t)(noise << (33 - length) >> 22);
  const int32_t slope = 32 * parabola[1] + (parabola[2] * position >> 5);
  return (int16_t)(parabola[0] + ((slope * position + 16384) >> 15));
}

/* From Q12 to Q6: x^2 / 4 below 2, and x - 1 from there on. */
MF_INLINE uint32_t mf_shrink_ratio(uint32_t x) { return x < 8192 ? x * x >> 20 : (x >> 6) - 64; }

MF_INLINE uint64_t mf_wide_product(uint32_t a, uint32_t b) {
#ifdef __ARM_ARCH_6M__
  /* It has no long multiplication, and its library's takes both operands for 64 bits wide. */
  if (b <= UINT16_MAX) return ((uint64_t)((a >> 16) * b) << 16) + (a & UINT16_MAX) * b;
#endif
  return (uint64_t)a * b;
}

#endif

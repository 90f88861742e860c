#ifndef MF_SOFT_FLOAT_H
#define MF_SOFT_FLOAT_H

#include "../../operators/c/base.h"

/* IEEE 754's sum and product, rounded to the nearest even, in integers. They take numbers of usual
 * sizes, and leave the rest to the compiler's routines, which test for everything first. */

MF_INLINE uint32_t mf_bits_of_float(float value) {
  const union {
    float value;
    uint32_t bits;
  } both = {value};
  return both.bits;
}

/* `high` has the sign and the exponent field, as bits 8 to 0. `significand` leads with bit 30, and
 * its bit 0 is set if anything was lost below it. That bit 30 and any carry add to the exponent. */
MF_INLINE float mf_rounded_float(uint32_t high, uint32_t significand) {
  const uint32_t rounded = (significand + 63 + (significand << 24 >> 31)) >> 7;
  return mf_float_from_bits((int32_t)(((high - 1) << 23) + rounded));
}

MF_SHARED float mf_soft_sum(float x, float y) {
  uint32_t a = mf_bits_of_float(x), b = mf_bits_of_float(y);
  if (a << 1 < b << 1) a = b, b = mf_bits_of_float(x);
  const uint32_t large = a << 1 >> 24, gap = large - (b << 1 >> 24);
  /* Within these bounds, no cancellation leaves a denormal number and no carry an infinity. */
  if (large - 32 > 221) return mf_float_from_bits((int32_t)a) + mf_float_from_bits((int32_t)b);
  if (gap > 25) return mf_float_from_bits((int32_t)a);
  const uint32_t whole = (b << 8 | 0x80000000u) >> 1;
  uint32_t high = a >> 23, total = (a << 8 | 0x80000000u) >> 1, aligned = whole >> gap;
  if (aligned << gap != whole) aligned |= 1;
  if ((a ^ b) >> 31) {
    if ((total -= aligned) == 0) return 0;
    for (; !(total >> 30); total <<= 1) --high;
  } else if ((total += aligned) >> 31) {
    total = total >> 1 | (total & 1), ++high;
  }
  return mf_rounded_float(high, total);
}

MF_SHARED float mf_soft_product(float x, float y) {
  const uint32_t a = mf_bits_of_float(x), b = mf_bits_of_float(y);
  const uint32_t left = a << 1 >> 24, right = b << 1 >> 24;
  /* From 2^-63 to below 2^63, so that the product is a normal number. */
  if (left - 64 > 125 || right - 64 > 125) return x * y;
  const uint32_t p = (a << 8 | 0x80000000u) >> 8, q = (b << 8 | 0x80000000u) >> 8;
  /* The upper 32 of the product's 48 bits, by multiplications that keep only 32. */
  uint32_t upper = (p >> 8) * (q >> 8) + (((p * (q & 255) >> 8) + (p & 255) * (q >> 8)) >> 8);
  uint32_t high = ((a ^ b) >> 31 << 8) + left + right - 127;
  if (p * q << 16) upper |= 1;
  if (upper >> 31) upper = upper >> 1 | (upper & 1), ++high;
  return mf_rounded_float(high, upper);
}

/// Thumb-2 has routines in assembly, which are as quick.
#if !defined(MF_PORTABLE) && \
    ((defined(__thumb__) && !defined(__thumb2__)) || (defined(__riscv) && !defined(__riscv_flen)))
MF_INLINE float mf_float_sum(float x, float y) { return mf_soft_sum(x, y); }
MF_INLINE float mf_float_product(float x, float y) { return mf_soft_product(x, y); }
#else
MF_INLINE float mf_float_sum(float x, float y) { return x + y; }
MF_INLINE float mf_float_product(float x, float y) { return x * y; }
#endif

MF_INLINE float mf_float_difference(float x, float y) { return mf_float_sum(x, -y); }

#endif

#ifndef MF_INTEGERS_H
#define MF_INTEGERS_H

#include "divide.h"

/* It wraps. A negative exponent, at which LiteRT stops, gives the quotient rounded towards 0. */
MF_INLINE int32_t mf_integer_power(int32_t base, int32_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint32_t result = 1, square = (uint32_t)base;
  for (uint32_t bits = (uint32_t)exponent; bits; bits >>= 1, square *= square) {
    if (bits & 1) result *= square;
  }
  return (int32_t)result;
}

/* A remainder has the divisor's sign. As in mf_quotient, dividing by zero saturates. */
MF_INLINE int32_t mf_floor_quotient_int32(int32_t a, int32_t b) {
  if (b == 0) return a > 0 ? INT32_MAX : a < 0 ? INT32_MIN : 0;
  if (b == -1) return a == INT32_MIN ? INT32_MAX : -a;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

MF_INLINE int32_t mf_floor_remainder_int32(int32_t a, int32_t b) {
  const int32_t rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

MF_INLINE int64_t mf_floor_quotient_int64(int64_t a, int64_t b) {
  if (b == 0) return a > 0 ? INT64_MAX : a < 0 ? INT64_MIN : 0;
  if (b == -1) return a == INT64_MIN ? INT64_MAX : -a;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

MF_INLINE int64_t mf_floor_remainder_int64(int64_t a, int64_t b) {
  const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

MF_INLINE int64_t mf_wrapping_add_int64(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a + (uint64_t)b);
}

MF_INLINE int64_t mf_wrapping_subtract_int64(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a - (uint64_t)b);
}

MF_INLINE int64_t mf_wrapping_multiply_int64(int64_t a, int64_t b) {
  return (int64_t)((uint64_t)a * (uint64_t)b);
}

/* mf_scaled_quotient for int16 operands, whose quotient may be too large to be shifted right. */
MF_INLINE int32_t mf_scaled_quotient_int16(int32_t a, int32_t b, int32_t significand,
                                           int32_t shift) {
  const int32_t numerator = b < 0 ? -a : a, divisor = b < 0 ? -b : b;
  if (a == 0 || b == 0) return mf_scaled_quotient(a, b, significand, shift);
  const int32_t headroom = mf_leading_zeros(2 * (numerator < 0 ? ~numerator : numerator) + 1);
  if (headroom + 31 - mf_leading_zeros(divisor) < shift) return numerator < 0 ? -32768 : 32767;
  return mf_scaled_quotient(a, b, significand, shift);
}

#endif

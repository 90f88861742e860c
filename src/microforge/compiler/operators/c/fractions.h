#ifndef MF_FRACTIONS_H
#define MF_FRACTIONS_H

#include "base.h"

/* a * b + c * d in Q15 and in Q31, rounded once. The sum fits, as (b, d) is at most 1 long. */
MF_INLINE int32_t mf_fraction_dot_int16(int32_t a, int32_t b, int32_t c, int32_t d) {
  return (a * b + c * d + (1 << 14)) >> 15;
}

MF_INLINE int32_t mf_fraction_dot_int32(int32_t a, int32_t b, int32_t c, int32_t d) {
  return (int32_t)(((int64_t)a * b + (int64_t)c * d + (1 << 30)) >> 31);
}

#endif

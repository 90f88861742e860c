#ifndef MF_HALF_H
#define MF_HALF_H

#include "base.h"

/* The float16 with these bits. */
MF_INLINE float mf_from_half(int32_t bits) {
#if defined(__GNUC__) && defined(__ARM_FP) && defined(__ARM_ARCH_PROFILE) && \
    __ARM_ARCH_PROFILE == 'M' && !defined(MF_PORTABLE)
  /* Every Cortex-M's FPU has it, whether or not the compiler has a type for float16. */
  float value;
  __asm__("vcvtb.f32.f16 %0, %1" : "=t"(value) : "t"(mf_float_from_bits(bits)));
  return value;
#else
  const int32_t sign = bits & 0x8000 ? INT32_MIN : 0, magnitude = bits & 0x7FFF;
  if (magnitude < 0x400) return (float)(sign ? -magnitude : magnitude) * 0x1p-24f;
  /* The exponent's bias grows from 15 to 127, and that of infinity and NaN stays all ones. */
  return mf_float_from_bits(sign | ((magnitude << 13) + ((magnitude < 0x7C00 ? 112 : 224) << 23)));
#endif
}

#endif

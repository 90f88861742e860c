#ifndef MF_SQUARE_ROOT_H
#define MF_SQUARE_ROOT_H

#include "base.h"

/* For the sake of errno, sqrtf tests its operand and links the C library's state. */
MF_INLINE float mf_square_root(float value) {
#if defined(__GNUC__) && defined(__arm__) && defined(__ARM_FP) && !defined(MF_PORTABLE)
  float root;
  __asm__("vsqrt.f32 %0, %1" : "=t"(root) : "t"(value));
  return root;
#else
  return sqrtf(value);
#endif
}

#endif

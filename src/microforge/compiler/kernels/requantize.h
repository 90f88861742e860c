/// mf_requantize gives the results of TFLite's MultiplyByQuantizedMultiplier; see requantize.py.
#ifndef MF_REQUANTIZE_H
#define MF_REQUANTIZE_H

#include "../operators/c/base.h"

/* Define MF_PORTABLE to replace all assembly and intrinsics by the C that stands beside them. */
#if defined(__GNUC__) && defined(__thumb2__) && !defined(__ARM_BIG_ENDIAN) && !defined(MF_PORTABLE)
#define MF_HAS_THUMB2 1
#if defined(__ARM_FEATURE_DSP)
#define MF_HAS_DSP 1
#endif
#endif

/* value >> bits, saturated to int8, for a literal 1 <= bits <= 31. */
#ifdef MF_HAS_THUMB2
#define MF_SHIFT_TO_INT8(value, bits)                                              \
  __extension__({                                                                  \
    int32_t saturated;                                                             \
    __asm__("ssat %0, #8, %1, asr %2" : "=r"(saturated) : "r"(value), "n"(bits)); \
    saturated;                                                                     \
  })
#else
#define MF_SHIFT_TO_INT8(value, bits) mf_min_int32(mf_max_int32((value) >> (bits), -128), 127)
#endif

/* (a * b + half * 2^31) >> 32. With `half`, b is negative. */
MF_INLINE int32_t mf_upper_word(int32_t a, int32_t b, bool half) {
#if (defined(__thumb__) && !defined(__thumb2__)) || defined(__XTENSA_CALL0_ABI__)
  /* These cores have no long multiplication, and the library's is three times as slow as this. */
  const int32_t a_low = a & 0xffff, b_low = b & 0xffff;
  const int32_t middle = (a >> 16) * b_low + (int32_t)((uint32_t)a_low * (uint32_t)b_low >> 16);
  const int32_t other = a_low * (b >> 16) + (middle & 0xffff) + (half ? 0x8000 : 0);
  return (a >> 16) * (b >> 16) + (middle >> 16) + (other >> 16);
#else
  const int64_t product = (int64_t)a * b;
  return (int32_t)(product >> 32) + (half ? (int32_t)((uint32_t)product >> 31) : 0);
#endif
}

MF_INLINE int32_t mf_scale(int32_t sum, int32_t factor, int32_t offset) {
#ifdef MF_HAS_DSP
  __asm__("smmla %0, %1, %2, %3" : "=r"(sum) : "r"(sum), "r"(factor), "r"(offset));
  return sum;
#else
  return mf_upper_word(sum, factor, false) + offset;
#endif
}

/* sum * (1 + factor / 2^32), rounded, then divided by 2^(first_shift + 1), rounded again. Where
 * negative results are clamped away, their ties need no care. */
MF_INLINE int32_t mf_requantize(int32_t sum, int32_t factor, int32_t first_shift, int32_t zero,
                                bool keeps_negatives) {
#ifdef MF_HAS_DSP
  __asm__("smmlar %0, %0, %1, %0" : "+r"(sum) : "r"(factor));
#else
  sum += mf_upper_word(sum, factor, true);
#endif
  if (keeps_negatives) sum += sum >> 31;
  return MF_SHIFT_TO_INT8((sum >> first_shift) + 1 + 2 * zero, 1);
}

#endif

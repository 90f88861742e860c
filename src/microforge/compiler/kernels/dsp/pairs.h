#ifndef MF_DSP_PAIRS_H
#define MF_DSP_PAIRS_H

#include "../../operators/c/samples.h"
#include "simd.h"

/* A pair is two samples, or a complex number with its real part below. It needs no alignment. */
MF_INLINE int32_t mf_read_pair(const int16_t* anywhere) { return mf_load_quad((const int8_t*)anywhere); }
MF_INLINE void mf_write_pair(int16_t* anywhere, int32_t pair) { mf_store_quad((int8_t*)anywhere, pair); }

#define MF_DEFINE_PAIRWISE(name, instruction, low, high)                                       \
  MF_INLINE int32_t name(int32_t a, int32_t b) {                                               \
    MF_EITHER((instruction : "=r"(result) : "r"(a), "r"(b) : "cc"), mf_pair(low, high));       \
  }

MF_DEFINE_PAIRWISE(mf_pair_sasx, "sasx %0, %1, %2", mf_low(a) - mf_high(b), mf_high(a) + mf_low(b))
MF_DEFINE_PAIRWISE(mf_pair_ssax, "ssax %0, %1, %2", mf_low(a) + mf_high(b), mf_high(a) - mf_low(b))
MF_DEFINE_PAIRWISE(mf_pair_shadd, "shadd16 %0, %1, %2", (mf_low(a) + mf_low(b)) >> 1,
                   (mf_high(a) + mf_high(b)) >> 1)
MF_DEFINE_PAIRWISE(mf_pair_shsub, "shsub16 %0, %1, %2", (mf_low(a) - mf_low(b)) >> 1,
                   (mf_high(a) - mf_high(b)) >> 1)
MF_DEFINE_PAIRWISE(mf_low_and_high, "pkhbt %0, %1, %2", a, mf_high(b))
MF_DEFINE_PAIRWISE(mf_low_and_low, "pkhbt %0, %1, %2, lsl #16", a, b)
MF_DEFINE_PAIRWISE(mf_high_and_high, "pkhtb %0, %2, %1, asr #16", mf_high(a), mf_high(b))
MF_DEFINE_PAIRWISE(mf_low_and_q30, "pkhbt %0, %1, %2, lsl #1", a, b >> 15)

/* With twice the factor, each product's rounded Q15 result lies in its upper half. */
MF_INLINE int32_t mf_scale_pair(int32_t z, int32_t factor) {
  if (factor < -16384 || factor > 16383) {
    return mf_low_and_q30(mf_add_low_low(z, factor, 1 << 14) >> 15, mf_add_high_low(z, factor, 1 << 14));
  }
  return mf_high_and_high(mf_add_low_low(z, 2 * factor, 1 << 15), mf_add_high_low(z, 2 * factor, 1 << 15));
}

MF_DEFINE_PRODUCT(mf_pair_smlsd, "smlsd", mf_low(a) * mf_low(b) - mf_high(a) * mf_high(b))
MF_DEFINE_PRODUCT(mf_pair_smladx, "smladx", (int64_t)mf_low(a) * mf_high(b) + mf_high(a) * mf_low(b))

MF_INLINE int32_t mf_complex_product(int32_t z, int32_t twiddle) {
  return mf_low_and_q30(mf_pair_smlsd(z, twiddle, 1 << 14) >> 15, mf_pair_smladx(z, twiddle, 1 << 14));
}

MF_INLINE int32_t mf_add_turned(int32_t a, int32_t b) { return mf_pair_sasx(a, b); }
MF_INLINE int32_t mf_subtract_turned(int32_t a, int32_t b) { return mf_pair_ssax(a, b); }
MF_INLINE int32_t mf_mean_of_pairs(int32_t a, int32_t b) { return mf_pair_shadd(a, b); }
MF_INLINE int32_t mf_conjugate(int32_t z) { return mf_low_and_high(z, mf_subtract_pairs(0, z)); }

/* mf_scale_pair of the conjugate and 16383, with no packing between the two. */
MF_INLINE int32_t mf_halved_conjugate(int32_t z) {
  const int32_t negated = mf_subtract_pairs(0, z);
  return mf_high_and_high(mf_add_low_low(z, 32766, 1 << 15), mf_add_high_low(negated, 32766, 1 << 15));
}

MF_INLINE int32_t mf_mirrored_gap(int32_t a, int32_t b) {
  return mf_low_and_high(mf_pair_shsub(a, b), mf_pair_shsub(b, a));
}

/* The magnitude of -32768 is 0x8000. */
MF_INLINE int32_t mf_pair_magnitudes(int32_t pair) {
  MF_EITHER(("ssub16 %0, %2, %1\n\tsel %0, %0, %1" : "=&r"(result) : "r"(pair), "r"(0) : "cc"),
            mf_pair(mf_max_int32(mf_low(pair), -mf_low(pair)), mf_max_int32(mf_high(pair), -mf_high(pair))));
}

/* `bits` and those of four pairs' magnitudes. As one statement, it keeps the loads together. */
MF_INLINE int32_t mf_magnitudes_of_four(int32_t bits, int32_t a, int32_t b, int32_t c, int32_t d) {
#ifdef MF_HAS_DSP
  int32_t size;
#define MF_ADD_BITS(pair) "ssub16 %1, %2, " pair "\n\tsel %1, %1, " pair "\n\torr %0, %0, %1\n\t"
  __asm__(MF_ADD_BITS("%3") MF_ADD_BITS("%4") MF_ADD_BITS("%5") MF_ADD_BITS("%6")
          : "+&r"(bits), "=&r"(size)
          : "r"(0), "r"(a), "r"(b), "r"(c), "r"(d)
          : "cc");
  return bits;
#else
  return bits | mf_pair_magnitudes(a) | mf_pair_magnitudes(b) | mf_pair_magnitudes(c) | mf_pair_magnitudes(d);
#endif
}

/* value >> bits, saturated to int16, for a literal 1 <= bits <= 31. */
#ifdef MF_HAS_DSP
#define MF_SHIFT_TO_INT16(value, bits)                                              \
  __extension__({                                                                   \
    int32_t saturated;                                                              \
    __asm__("ssat %0, #16, %1, asr %2" : "=r"(saturated) : "r"(value), "n"(bits)); \
    saturated;                                                                      \
  })
#else
#define MF_SHIFT_TO_INT16(value, bits) mf_min_int32(mf_max_int32((value) >> (bits), -32768), 32767)
#endif

MF_DEFINE_PAIRWISE(mf_product_of_lows, "smulbb %0, %1, %2", mf_low(a) * mf_low(b), mf_low(a) * mf_low(b) >> 16)
MF_DEFINE_PAIRWISE(mf_product_of_highs, "smultt %0, %1, %2", mf_high(a) * mf_high(b),
                   mf_high(a) * mf_high(b) >> 16)

/* Writes the products of a pair of samples and a pair of weights, shifted and saturated. */
#define MF_TAPER_PAIR(output, x, w, bits)                                    \
  do {                                                                       \
    const int32_t low = MF_SHIFT_TO_INT16(mf_product_of_lows(x, w), bits);   \
    const int32_t high = MF_SHIFT_TO_INT16(mf_product_of_highs(x, w), bits); \
    mf_write_pair(output, mf_low_and_low(low, high));                        \
  } while (0)

/* Bits 16 and up of `high`, over the 16 bits of `low` from a literal 1 <= bits <= 16 up. */
#ifdef MF_HAS_DSP
#define MF_PACK_SHIFTED(low, high, bits)                                                \
  __extension__({                                                                       \
    int32_t packed;                                                                     \
    __asm__("pkhtb %0, %1, %2, asr %3" : "=r"(packed) : "r"(high), "r"(low), "n"(bits)); \
    packed;                                                                             \
  })
#else
#define MF_PACK_SHIFTED(low, high, bits) (int32_t) mf_pair((low) >> (bits), (int32_t)((high) >> 16))
#endif

/* MF_TAPER_PAIR for weights from 0 to 1, whose products fit. */
#define MF_TAPER_WITHIN(output, x, w, bits)                                         \
  mf_write_pair(output, MF_PACK_SHIFTED(mf_product_of_lows(x, w),                   \
                                        (uint32_t)mf_product_of_highs(x, w) << (16 - (bits)), bits))

#endif

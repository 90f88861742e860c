#ifndef MF_MVE_SAMPLES_H
#define MF_MVE_SAMPLES_H

#include "../../operators/c/samples.h"
#include "vector.h"

/* The products of samples and weights, shifted right by a literal 1 <= bits <= 16 and saturated. */
#ifdef MF_HAS_MVE
#define MF_VECTOR_TAPER(output, samples, weights, count, bits)                                  \
  for (int32_t at = 0, left = count; left > 0; at += 8, left -= 8) {                            \
    const mve_pred16_t lanes = vctp16q((uint32_t)left);                                         \
    const int16x8_t x = vld1q_z_s16(samples + at, lanes), w = vld1q_z_s16(weights + at, lanes); \
    const int16x8_t even = vqshrnbq_n_s32(vuninitializedq_s16(), vmullbq_int_s16(x, w), bits);  \
    vst1q_p_s16(output + at, vqshrntq_n_s32(even, vmulltq_int_s16(x, w), bits), lanes);         \
  }
#else
#define MF_VECTOR_TAPER(output, samples, weights, count, bits)                              \
  for (int32_t at = 0; at < count; ++at) {                                                  \
    const int32_t product = (samples)[at] * (weights)[at] >> (bits);                        \
    (output)[at] = (int16_t)mf_min_int32(mf_max_int32(product, INT16_MIN), INT16_MAX);      \
  }
#endif

/* Shifts the samples as far left as their peak allows, and returns the number of bits. */
MF_INLINE int32_t mf_vector_auto_scale(int16_t* output, const int16_t* samples, int32_t count) {
#ifdef MF_HAS_MVE
  uint16x8_t peaks = vdupq_n_u16(0);
  for (int32_t at = 0; at < count; at += 8) {
    peaks = vmaxaq_s16(peaks, vld1q_z_s16(samples + at, vctp16q((uint32_t)(count - at))));
  }
  const int32_t peak = vmaxvq_u16(0, peaks);
  /* Only -32768 has a larger magnitude, and the reference's peak then depends on the order. */
  const int32_t bits = mf_sample_headroom(peak <= INT16_MAX ? peak : mf_peak_sample(samples, count));
  for (int32_t at = 0; at < count; at += 8) {
    const mve_pred16_t lanes = vctp16q((uint32_t)(count - at));
    vst1q_p_s16(output + at, vshlq_r_s16(vld1q_z_s16(samples + at, lanes), bits), lanes);
  }
#else
  const int32_t bits = mf_sample_headroom(mf_peak_sample(samples, count));
  for (int32_t at = 0; at < count; ++at) output[at] = (int16_t)(samples[at] * (1 << bits));
#endif
  return bits;
}

#endif

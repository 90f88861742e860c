#ifndef MF_MVE_FFT_H
#define MF_MVE_FFT_H

#include "../dsp/pairs.h"
#include "vector.h"

/* The forward int16 FFT, on four complex numbers at a time. The arrays need only a sample's
 * alignment, so a gather takes halfwords. Places count them. */
#ifdef MF_HAS_MVE

typedef int16x8_t mf_points;
typedef uint16x8_t mf_places;

MF_INLINE mf_places mf_places_from(const uint16_t* places) { return vld1q_u16(places); }
MF_INLINE mf_points mf_points_at(const int16_t* data) { return vld1q_s16(data); }
MF_INLINE void mf_points_put(int16_t* data, mf_points z) { vst1q_s16(data, z); }

/* Zeros follow the `left` samples that there are. */
MF_INLINE mf_points mf_points_padded(const int16_t* samples, int32_t at, int32_t left) {
  return vld1q_z_s16(samples + at, vctp16q((uint32_t)mf_max_int32(left, 0)));
}

MF_INLINE mf_points mf_points_gather(const int16_t* data, mf_places places) {
  return vldrhq_gather_shifted_offset_s16(data, places);
}

MF_INLINE void mf_points_scatter(int16_t* data, mf_places places, mf_points z) {
  vstrhq_scatter_shifted_offset_s16(data, places, z);
}

MF_INLINE mf_points mf_points_add(mf_points a, mf_points b) { return vaddq_s16(a, b); }
MF_INLINE mf_points mf_points_subtract(mf_points a, mf_points b) { return vsubq_s16(a, b); }
MF_INLINE mf_points mf_points_add_turned(mf_points a, mf_points b) { return vcaddq_rot90_s16(a, b); }
MF_INLINE mf_points mf_points_subtract_turned(mf_points a, mf_points b) { return vcaddq_rot270_s16(a, b); }
MF_INLINE mf_points mf_points_mean(mf_points a, mf_points b) { return vhaddq_s16(a, b); }
MF_INLINE mf_points mf_points_conjugate(mf_points z) { return vnegq_m_s16(z, z, 0xCCCC); }
MF_INLINE mf_points mf_points_scale(mf_points z, int16_t factor) { return vqrdmulhq_n_s16(z, factor); }

MF_INLINE mf_points mf_points_mirrored_gap(mf_points a, mf_points b) {
  return vhsubq_m_s16(vhsubq_s16(a, b), b, a, 0xCCCC);
}

/* It would saturate, so it is only for numbers that were divided by the radix. */
MF_INLINE mf_points mf_points_product(mf_points z, mf_points twiddles) {
  return vqrdmladhxq_s16(vqrdmlsdhq_s16(vuninitializedq_s16(), z, twiddles), z, twiddles);
}

MF_INLINE mf_points mf_points_wrapping_product(mf_points z, mf_points twiddles) {
  const mf_points swapped = vrev32q_s16(twiddles);
  const int32x4_t real = vsubq_s32(vmullbq_int_s16(z, twiddles), vmulltq_int_s16(z, twiddles));
  const int32x4_t imaginary = vaddq_s32(vmullbq_int_s16(z, swapped), vmulltq_int_s16(z, swapped));
  return vrshrntq_n_s32(vrshrnbq_n_s32(vuninitializedq_s16(), real, 15), imaginary, 15);
}

#else

typedef struct {
  int32_t lane[4];
} mf_points;
typedef const uint16_t* mf_places;

#define MF_EACH_POINT(value)                              \
  mf_points result;                                       \
  for (int32_t i = 0; i < 4; ++i) result.lane[i] = value; \
  return result
#define MF_DEFINE_POINTWISE(name, of_pairs) \
  MF_SHARED mf_points name(mf_points a, mf_points b) { MF_EACH_POINT(of_pairs(a.lane[i], b.lane[i])); }

MF_SHARED mf_places mf_places_from(const uint16_t* places) { return places; }
MF_SHARED mf_points mf_points_at(const int16_t* data) { MF_EACH_POINT(mf_read_pair(data + 2 * i)); }
MF_SHARED void mf_points_put(int16_t* data, mf_points z) { memcpy(data, &z, sizeof z); }

MF_SHARED mf_points mf_points_padded(const int16_t* samples, int32_t at, int32_t left) {
  int16_t padded[8] = {0};
  for (int32_t i = 0; i < 8 && i < left; ++i) padded[i] = samples[at + i];
  return mf_points_at(padded);
}

MF_SHARED mf_points mf_points_gather(const int16_t* data, mf_places places) {
  MF_EACH_POINT(mf_read_pair(data + places[2 * i]));
}

MF_SHARED void mf_points_scatter(int16_t* data, mf_places places, mf_points z) {
  for (int32_t i = 0; i < 4; ++i) mf_write_pair(data + places[2 * i], z.lane[i]);
}

MF_DEFINE_POINTWISE(mf_points_add, mf_add_pairs)
MF_DEFINE_POINTWISE(mf_points_subtract, mf_subtract_pairs)
MF_DEFINE_POINTWISE(mf_points_add_turned, mf_add_turned)
MF_DEFINE_POINTWISE(mf_points_subtract_turned, mf_subtract_turned)
MF_DEFINE_POINTWISE(mf_points_mean, mf_mean_of_pairs)
MF_DEFINE_POINTWISE(mf_points_mirrored_gap, mf_mirrored_gap)
MF_DEFINE_POINTWISE(mf_points_product, mf_complex_product)
MF_DEFINE_POINTWISE(mf_points_wrapping_product, mf_complex_product)
MF_SHARED mf_points mf_points_conjugate(mf_points z) { MF_EACH_POINT(mf_conjugate(z.lane[i])); }
MF_SHARED mf_points mf_points_scale(mf_points z, int16_t factor) { MF_EACH_POINT(mf_scale_pair(z.lane[i], factor)); }

#endif

MF_INLINE void mf_points_butterfly(mf_points* legs, int32_t radix) {
  const mf_points even_sum = mf_points_add(legs[0], legs[radix / 2]);
  const mf_points even_gap = mf_points_subtract(legs[0], legs[radix / 2]);
  if (radix == 2) {
    legs[0] = even_sum, legs[1] = even_gap;
    return;
  }
  const mf_points odd_sum = mf_points_add(legs[1], legs[3]), odd_gap = mf_points_subtract(legs[1], legs[3]);
  legs[0] = mf_points_add(even_sum, odd_sum), legs[1] = mf_points_subtract_turned(even_gap, odd_gap);
  legs[2] = mf_points_subtract(even_sum, odd_sum), legs[3] = mf_points_add_turned(even_gap, odd_gap);
}

/* Of radix 2 or 4. `places` has those of both parts of each butterfly's first result. */
MF_INLINE void mf_vector_first_stage(int16_t* data, const int16_t* samples, int32_t count,
                                     int32_t length, int32_t radix, const uint16_t* places) {
  const int32_t stride = length / radix;
  for (int32_t at = 0, end = mf_opaque(stride); at < end; at += 8) {
    mf_points legs[4];
    for (int32_t leg = 0; leg < radix; ++leg) {
      const int32_t left = count - leg * stride, from = leg * stride + at;
      legs[leg] = left >= stride ? mf_points_at(samples + from) : mf_points_padded(samples, from, left - at);
      legs[leg] = mf_points_scale(legs[leg], (int16_t)(INT16_MAX / radix));
    }
    mf_points_butterfly(legs, radix);
    const mf_places own = mf_places_from(places + at);
    for (int32_t leg = 0; leg < radix; ++leg) mf_points_scatter(data + 2 * leg, own, legs[leg]);
  }
}

/* Of radix 4. `twiddles` has those of four butterflies for each leg in turn. With a span of 2, a
 * vector takes its points from two groups. */
MF_INLINE void mf_vector_stage(int16_t* data, int32_t length, int32_t span, const int16_t* twiddles) {
  static const uint16_t two_groups[] = {0, 1, 2, 3, 16, 17, 18, 19};
  const mf_places places = mf_places_from(two_groups);
  const int32_t lanes = mf_max_int32(span, 4);
  for (int32_t groups = mf_opaque(length / (8 * lanes)); groups > 0; --groups, data += 6 * lanes) {
    const int16_t* factors = twiddles;
    for (int32_t left = lanes == 4 ? 1 : mf_opaque(lanes / 4); left > 0; --left, data += 8, factors += 24) {
      mf_points legs[4];
      for (int32_t leg = 0; leg < 4; ++leg) {
        const int16_t* const from = data + 2 * span * leg;
        legs[leg] = mf_points_scale(span < 4 ? mf_points_gather(from, places) : mf_points_at(from), INT16_MAX / 4);
        if (leg) legs[leg] = mf_points_product(legs[leg], mf_points_at(factors + 8 * (leg - 1)));
      }
      mf_points_butterfly(legs, 4);
      for (int32_t leg = 0; leg < 4; ++leg) {
        if (span < 4) {
          mf_points_scatter(data + 2 * span * leg, places, legs[leg]);
        } else {
          mf_points_put(data + 2 * span * leg, legs[leg]);
        }
      }
    }
  }
}

/* From the transform of the samples' pairs to all their bins but the first and the last. */
MF_INLINE void mf_vector_split(int16_t* data, int32_t length, const int16_t* twiddles) {
  static const uint16_t backwards[] = {6, 7, 4, 5, 2, 3, 0, 1};
  const mf_places places = mf_places_from(backwards);
  int16_t *low = data + 2, *high = data + length - 8;
  for (int32_t left = mf_opaque(length / 16); left > 0; --left, low += 8, high -= 8, twiddles += 8) {
    const mf_points own = mf_points_scale(mf_points_at(low), INT16_MAX / 2);
    const mf_points mirrored = mf_points_scale(mf_points_conjugate(mf_points_gather(high, places)), INT16_MAX / 2);
    const mf_points even = mf_points_add(own, mirrored);
    const mf_points odd = mf_points_wrapping_product(mf_points_subtract(own, mirrored), mf_points_at(twiddles));
    mf_points_put(low, mf_points_mean(even, odd));
    mf_points_scatter(high, places, mf_points_mirrored_gap(even, odd));
  }
}

#endif

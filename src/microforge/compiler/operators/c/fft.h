#ifndef MF_FFT_H
#define MF_FFT_H

#include "base.h"

/* A complex number is two floats. `twiddles` holds exp(-2 pi i k / points) for k < points / 2, and
 * each length is a power of two that is at most `points`. */

/* Radix 2, in place, on `length` numbers that lie `stride` floats apart. */
MF_SHARED void mf_fft(float* data, int32_t length, int32_t stride, const float* twiddles,
                      int32_t points) {
  for (int32_t i = 1, reversed = 0; i < length; ++i) {
    int32_t bit = length >> 1;
    for (; reversed & bit; bit >>= 1) reversed ^= bit;
    reversed |= bit;
    if (i < reversed) {
      float *const a = data + i * stride, *const b = data + reversed * stride;
      const float real = a[0], imaginary = a[1];
      a[0] = b[0], a[1] = b[1];
      b[0] = real, b[1] = imaginary;
    }
  }
  for (int32_t half = 1, step = points; half < length; half *= 2, step /= 2) {
    for (int32_t k = 0; k < half; ++k) {
      const float c = twiddles[k * step], s = twiddles[k * step + 1];
      for (int32_t i = k; i < length; i += 2 * half) {
        float *const a = data + i * stride, *const b = a + half * stride;
        const float real = b[0] * c - b[1] * s, imaginary = b[0] * s + b[1] * c;
        const float a_real = a[0], a_imaginary = a[1];
        a[0] = a_real + real, a[1] = a_imaginary + imaginary;
        b[0] = a_real - real, b[1] = a_imaginary - imaginary;
      }
    }
  }
}

/* From `length` real numbers to length / 2 + 1 bins, in place. Taken in pairs, they are a complex
 * signal of half the length, whose transform Z holds those of the even and the odd samples:
 * E[k] = (Z[k] + conj Z[-k]) / 2 and O[k] = (Z[k] - conj Z[-k]) / 2i. Bin k is E[k] + w^k O[k]. */
MF_SHARED void mf_real_fft(float* data, int32_t length, const float* twiddles, int32_t points) {
  mf_fft(data, length / 2, 2, twiddles, points);
  const float even_sum = data[0], odd_sum = data[1];
  data[0] = even_sum + odd_sum, data[1] = 0;
  data[length] = even_sum - odd_sum, data[length + 1] = 0;
  const int32_t step = 2 * (points / length);
  for (int32_t k = 1; 4 * k <= length; ++k) {
    float *const a = data + 2 * k, *const b = data + length - 2 * k;
    const float c = twiddles[k * step], s = twiddles[k * step + 1];
    const float even_real = 0.5f * (a[0] + b[0]), even_imaginary = 0.5f * (a[1] - b[1]);
    const float odd_real = 0.5f * (a[1] + b[1]), odd_imaginary = 0.5f * (b[0] - a[0]);
    const float real = odd_real * c - odd_imaginary * s;
    const float imaginary = odd_real * s + odd_imaginary * c;
    a[0] = even_real + real, a[1] = imaginary + even_imaginary;
    b[0] = even_real - real, b[1] = imaginary - even_imaginary;
  }
}

/* Huge parts are scaled down, so that their squares do not overflow. */
MF_INLINE float mf_magnitude(float real, float imaginary) {
  const float squares = real * real + imaginary * imaginary;
  if (!(squares > 0x1p120f)) return sqrtf(squares);
  real *= 0x1p-70f, imaginary *= 0x1p-70f;
  return sqrtf(real * real + imaginary * imaginary) * 0x1p70f;
}

#endif

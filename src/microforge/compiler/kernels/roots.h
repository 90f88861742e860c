#ifndef MF_ROOTS_H
#define MF_ROOTS_H

#include "../operators/c/filter_bank.h"
#include "../operators/c/square_root.h"

/* Two other ways to mf_nearest_root, for x < 2^42. A 16-bit spectrum under 12-bit weights hardly
 * ever gives more. */
#define MF_ROOT_TOP_LIMIT 1024

/* The nearest root is r, or r + 1 if x - r^2 exceeds r. That difference is small, so its lower word
 * is enough. */
MF_INLINE uint32_t mf_root_or_next(uint32_t root, uint32_t top, uint32_t low) {
  root += (root * root + root - low) >> 31;
  return top ? root : root - (root >> 16);
}

/* Three roundings leave a float's root within 2^-23 of the true one, which is a quarter at most. */
MF_INLINE uint32_t mf_root_by_float(uint64_t x) {
  const uint32_t top = (uint32_t)(x >> 32), low = (uint32_t)x;
  if (top >= MF_ROOT_TOP_LIMIT) return mf_nearest_root(x);
  return mf_root_or_next((uint32_t)mf_square_root((float)top * 0x1p32f + (float)low), top, low);
}

/* Tries each bit in turn: the first 16 against x / 2^10, and the last 5 against the lower word. */
MF_INLINE uint32_t mf_root_by_bits(uint64_t x) {
  const uint32_t top = (uint32_t)(x >> 32), low = (uint32_t)x, high = top << 22 | low >> 10;
  if (top >= MF_ROOT_TOP_LIMIT) return mf_nearest_root(x);
  uint32_t root = 0;
  for (uint32_t bit = 1 << 15; bit; bit >>= 1) {
    if ((root + bit) * (root + bit) <= high) root += bit;
  }
  root <<= 5;
  for (uint32_t bit = 1 << 4; bit; bit >>= 1) {
    if (!((low - (root + bit) * (root + bit)) >> 31)) root += bit;
  }
  return mf_root_or_next(root, top, low);
}

#endif

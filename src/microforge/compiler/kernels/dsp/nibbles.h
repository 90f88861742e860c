#ifndef MF_DSP_NIBBLES_H
#define MF_DSP_NIBBLES_H

#include "simd.h"

/* Turns each word of eight int4 into two quads of int8 that are 16 times as large. The quads lie four
 * words apart, as one filter's do for `dot.h`. */
MF_INLINE void mf_spread_nibbles(const uint8_t* packed, int32_t words, int8_t* quads) {
  for (const uint8_t* const end = packed + 4 * words; packed < end; packed += 4, quads += 32) {
    const uint32_t word = (uint32_t)mf_load_quad((const int8_t*)packed);
    mf_store_quad(quads, (int32_t)(word << 4 & 0xF0F0F0F0u));
    mf_store_quad(quads + 16, (int32_t)(word & 0xF0F0F0F0u));
  }
}

#endif

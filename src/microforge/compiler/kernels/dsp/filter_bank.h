#ifndef MF_DSP_FILTER_BANK_H
#define MF_DSP_FILTER_BANK_H

#include "pairs.h"

/* A bin is a word: its energy, or with `squares` its complex value. For each channel, `steps` has
 * the signed number of bins to skip, and then the falling and the rising weights of one pair of bins
 * after another. A pair's last weight is doubled, and odd if another pair follows. */
#ifdef MF_HAS_DSP

#define MF_FILTER_PAIRS(name, squares)                                                  \
  MF_ASSEMBLY void name(MF_UNUSED const void* bins, MF_UNUSED const uint16_t* steps,    \
                        MF_UNUSED int32_t count, MF_UNUSED uint64_t* channels) {        \
    __asm__("push {r4-r11, lr}\n"                                                       \
            "movs r6, #0\n movs r7, #0\n"                                               \
            "1: ldrsh r8, [r1], #2\n"                                                   \
            "mov r4, r6\n mov r5, r7\n"                                                 \
            "add r0, r0, r8, lsl #2\n"                                                  \
            "movs r6, #0\n movs r7, #0\n"                                               \
            "2: ldr r9, [r0, #4]\n ldr r8, [r0], #8\n"                                  \
            "ldrh lr, [r1, #6]\n ldrh r11, [r1, #2]\n"                                  \
            "ldrh r12, [r1, #4]\n ldrh r10, [r1], #8\n"                                 \
            ".if " #squares "\n smuad r8, r8, r8\n smuad r9, r9, r9\n .endif\n"         \
            "lsrs lr, lr, #1\n"                                                         \
            "umlal r4, r5, r8, r10\n umlal r6, r7, r8, r11\n"                           \
            "umlal r4, r5, r9, r12\n umlal r6, r7, r9, lr\n"                            \
            "bcs 2b\n"                                                                  \
            "subs r2, #1\n"                                                             \
            "str r5, [r3, #4]\n str r4, [r3], #8\n"                                     \
            "bne 1b\n"                                                                  \
            "pop {r4-r11, pc}\n");                                                      \
  }

#else

#define MF_FILTER_PAIRS(name, squares)                                                  \
  static void name(const void* bins, const uint16_t* steps, int32_t count, uint64_t* channels) { \
    const int16_t* bin = (const int16_t*)bins;                                          \
    for (uint64_t rising = 0; count--; ++channels) {                                    \
      *channels = rising, rising = 0;                                                   \
      bin += 2 * (int16_t)*steps++;                                                     \
      do {                                                                              \
        for (int32_t i = 0; i < 2; ++i, bin += 2, steps += 2) {                         \
          const int32_t word = mf_read_pair(bin);                                       \
          const uint64_t energy = (uint32_t)(squares ? mf_add_both(word, word, 0) : word); \
          *channels += energy * steps[0], rising += energy * (uint32_t)(steps[1] >> i); \
        }                                                                               \
      } while (steps[-1] & 1);                                                          \
    }                                                                                   \
  }

#endif

#endif

#ifndef MF_FPU_FFT_H
#define MF_FPU_FFT_H

#include "../assembly.h"
#include "../requantize.h"

/* The float32 FFT's passes. A complex number is two floats, and `span` counts complex numbers.
 *
 * MF_FFT_GATHER defines name(samples, places, data, count): `count` butterflies of the first stage,
 *   whose legs are `span` apart. Only the first `legs` are read, and the rest are zeros. Each goes
 *   to its place in `data`, counted in butterflies.
 * MF_FFT_STAGE defines name(data, twiddles, span, groups): a stage of radix 4, for an even `span`.
 * MF_FFT_SPLIT defines name(data, twiddles): from the transform of `points` pairs of samples, a
 *   multiple of 4, bins 1 to points - 1 of the real one. */

/// Each sum and product is that of the plain kernel. What is saved is loads and stores: VLDM takes
/// a cycle for each word and one more, where VLDR takes two. No result is used by the very next
/// instruction, which would wait for it.
#if defined(MF_HAS_THUMB2) && defined(__ARM_FP)

/* s0-s3 are scratch. A butterfly leaves its results where its legs were. */
#define MF_FFT_MACROS(body)                                                                        \
  __asm__(".macro mf_turn x, y, cosine, sine\n"                                                    \
          "  vmul.f32 s0, \\x, \\cosine\n vmul.f32 s1, \\y, \\sine\n"                              \
          "  vmul.f32 s2, \\x, \\sine\n vmul.f32 s3, \\y, \\cosine\n"                              \
          "  vsub.f32 \\x, s0, s1\n vadd.f32 \\y, s2, s3\n"                                        \
          ".endm\n"                                                                                \
          ".macro mf_four ax, ay, bx, by, cx, cy, dx, dy\n"                                        \
          "  vsub.f32 s0, \\ax, \\cx\n vsub.f32 s1, \\ay, \\cy\n"                                  \
          "  vadd.f32 \\ax, \\ax, \\cx\n vadd.f32 \\ay, \\ay, \\cy\n"                              \
          "  vsub.f32 s2, \\bx, \\dx\n vsub.f32 s3, \\by, \\dy\n"                                  \
          "  vadd.f32 \\bx, \\bx, \\dx\n vadd.f32 \\by, \\by, \\dy\n"                              \
          "  vsub.f32 \\cx, \\ax, \\bx\n vsub.f32 \\cy, \\ay, \\by\n"                              \
          "  vadd.f32 \\ax, \\ax, \\bx\n vadd.f32 \\ay, \\ay, \\by\n"                              \
          "  vadd.f32 \\bx, s0, s3\n vsub.f32 \\by, s1, s2\n"                                      \
          "  vsub.f32 \\dx, s0, s3\n vadd.f32 \\dy, s1, s2\n"                                      \
          ".endm\n" body ".purgem mf_turn\n .purgem mf_four\n")

/* s4-s11 legs, s12 the twiddle factor's sine, s13 zero. */
#define MF_FFT_GATHER(name, span, legs)                                                            \
  MF_ASSEMBLY void name(MF_UNUSED const float* samples, MF_UNUSED const uint16_t* places,          \
                        MF_UNUSED float* data, MF_UNUSED int32_t count) {                          \
    MF_FFT_MACROS(                                                                                 \
        ".macro mf_leg number, pointer, x, y\n"                                                    \
        "  .if \\number < " #legs "\n vldmia \\pointer!, {\\x-\\y}\n"                              \
        "  .else\n vmov.f32 \\x, s13\n vmov.f32 \\y, s13\n .endif\n"                               \
        ".endm\n"                                                                                  \
        ".macro mf_turn_by_one x, y\n"                                                             \
        "  vmul.f32 s0, \\y, s12\n vmul.f32 s1, \\x, s12\n"                                        \
        "  vsub.f32 \\x, \\x, s0\n vadd.f32 \\y, s1, \\y\n"                                        \
        ".endm\n"                                                                                  \
        "  push {r4-r6, lr}\n"                                                                     \
        "  mov r4, #0x80000000\n movs r5, #0\n vmov s12, s13, r4, r5\n"                            \
        "  movw r12, #" #span "\n"                                                                 \
        "  add r4, r0, r12, lsl #3\n add r5, r4, r12, lsl #3\n add r6, r5, r12, lsl #3\n"          \
        "1:\n"                                                                                     \
        "  ldrh r12, [r1], #2\n"                                                                   \
        "  mf_leg 0, r0, s4, s5\n mf_leg 1, r4, s6, s7\n"                                          \
        "  mf_leg 2, r5, s8, s9\n mf_leg 3, r6, s10, s11\n"                                        \
        "  add r12, r2, r12, lsl #5\n"                                                             \
        "  mf_turn_by_one s6, s7\n mf_turn_by_one s8, s9\n mf_turn_by_one s10, s11\n"              \
        "  mf_four s4, s5, s6, s7, s8, s9, s10, s11\n"                                             \
        "  subs r3, #1\n"                                                                          \
        "  vstmia r12, {s4-s11}\n"                                                                 \
        "  bne 1b\n"                                                                               \
        "  pop {r4-r6, pc}\n"                                                                      \
        ".purgem mf_leg\n .purgem mf_turn_by_one\n");                                              \
  }

/* Two butterflies at a time: s4-s19 legs, s20-s31 twiddle factors. */
#define MF_FFT_STAGE(name)                                                                         \
  MF_ASSEMBLY void name(MF_UNUSED float* data, MF_UNUSED const float* twiddles,                    \
                        MF_UNUSED int32_t span, MF_UNUSED int32_t groups) {                        \
    MF_FFT_MACROS(                                                                                 \
        "  push {r4-r6, lr}\n vpush {s16-s31}\n"                                                   \
        "1:\n"                                                                                     \
        "  add r4, r0, r2, lsl #3\n add r5, r4, r2, lsl #3\n add r6, r5, r2, lsl #3\n"             \
        "  mov r12, r1\n mov lr, r4\n"                                                             \
        "2:\n"                                                                                     \
        "  vldmia r12!, {s20-s31}\n"                                                               \
        "  vldmia r4, {s8-s11}\n vldmia r5, {s12-s15}\n"                                           \
        "  vldmia r6, {s16-s19}\n vldmia r0, {s4-s7}\n"                                            \
        "  mf_turn s8, s9, s20, s21\n mf_turn s12, s13, s22, s23\n mf_turn s16, s17, s24, s25\n"   \
        "  mf_four s4, s5, s8, s9, s12, s13, s16, s17\n"                                           \
        "  mf_turn s10, s11, s26, s27\n mf_turn s14, s15, s28, s29\n"                              \
        "  mf_turn s18, s19, s30, s31\n"                                                           \
        "  mf_four s6, s7, s10, s11, s14, s15, s18, s19\n"                                         \
        "  vstmia r0!, {s4-s7}\n vstmia r4!, {s8-s11}\n"                                           \
        "  vstmia r5!, {s12-s15}\n vstmia r6!, {s16-s19}\n"                                        \
        "  cmp r0, lr\n"                                                                           \
        "  bne 2b\n"                                                                               \
        "  mov r0, r6\n"                                                                           \
        "  subs r3, #1\n"                                                                          \
        "  bne 1b\n"                                                                               \
        "  vpop {s16-s31}\n pop {r4-r6, pc}\n");                                                   \
  }

/* Two bins at a time: s4-s7 rising, s8-s11 falling, s12-s15 twiddle factors, s18 one half. */
#define MF_FFT_SPLIT(name, points)                                                                 \
  MF_ASSEMBLY void name(MF_UNUSED float* data, MF_UNUSED const float* twiddles) {                  \
    MF_FFT_MACROS(                                                                                 \
        ".macro mf_bin x, y, u, v, cosine, sine\n"                                                 \
        "  vsub.f32 s16, \\x, \\u\n vadd.f32 s17, \\y, \\v\n"                                      \
        "  vadd.f32 \\u, \\x, \\u\n vsub.f32 \\v, \\y, \\v\n"                                      \
        "  mf_turn s16, s17, \\cosine, \\sine\n"                                                   \
        "  vadd.f32 \\x, \\u, s16\n vadd.f32 \\y, \\v, s17\n"                                      \
        "  vsub.f32 \\u, \\u, s16\n vsub.f32 \\v, s17, \\v\n"                                      \
        "  .irp part, \\x, \\y, \\u, \\v\n vmul.f32 \\part, \\part, s18\n .endr\n"                 \
        ".endm\n"                                                                                  \
        "  vpush {s16-s19}\n"                                                                      \
        "  vmov.f32 s18, #0.5\n"                                                                   \
        "  movw r3, #" #points "\n"                                                                \
        "  add r2, r0, r3, lsl #3\n adds r0, #8\n"                                                 \
        "1:\n"                                                                                     \
        "  vldmdb r2!, {s8-s11}\n vldmia r0, {s4-s7}\n vldmia r1!, {s12-s15}\n"                    \
        "  mf_bin s4, s5, s10, s11, s12, s13\n mf_bin s6, s7, s8, s9, s14, s15\n"                  \
        "  subs r3, #4\n"                                                                          \
        "  vstmia r0!, {s4-s7}\n vstmia r2, {s8-s11}\n"                                            \
        "  bne 1b\n"                                                                               \
        "  vpop {s16-s19}\n bx lr\n"                                                               \
        ".purgem mf_bin\n");                                                                       \
  }

#else

MF_INLINE void mf_fft_turn(float* z, const float* twiddle) {
  const float x = z[0] * twiddle[0] - z[1] * twiddle[1];
  z[1] = z[0] * twiddle[1] + z[1] * twiddle[0];
  z[0] = x;
}

MF_SHARED void mf_fft_four(float* a, int32_t span, const float* twiddles) {
  float *const b = a + 2 * span, *const c = b + 2 * span, *const d = c + 2 * span;
  float even_gap[2], odd_gap[2];
  for (int32_t leg = 1; leg < 4; ++leg) mf_fft_turn(a + 2 * span * leg, twiddles + 2 * (leg - 1));
  for (int32_t part = 0; part < 2; ++part) {
    const float even_sum = a[part] + c[part], odd_sum = b[part] + d[part];
    even_gap[part] = a[part] - c[part], odd_gap[part] = b[part] - d[part];
    a[part] = even_sum + odd_sum, c[part] = even_sum - odd_sum;
  }
  b[0] = even_gap[0] + odd_gap[1], b[1] = even_gap[1] - odd_gap[0];
  d[0] = even_gap[0] - odd_gap[1], d[1] = even_gap[1] + odd_gap[0];
}

#define MF_FFT_GATHER(name, span, legs)                                                            \
  static void name(const float* samples, const uint16_t* places, float* data, int32_t count) {     \
    static const float ones[] = {1, -0.0f, 1, -0.0f, 1, -0.0f};                                    \
    for (int32_t i = 0; i < count; ++i) {                                                          \
      float* const place = data + 8 * places[i];                                                   \
      for (int32_t j = 0; j < 8; ++j) {                                                            \
        place[j] = j < 2 * legs ? samples[2 * (i + j / 2 * span) + j % 2] : 0;                     \
      }                                                                                            \
      mf_fft_four(place, 1, ones);                                                                 \
    }                                                                                              \
  }

#define MF_FFT_STAGE(name)                                                                         \
  static void name(float* data, const float* twiddles, int32_t span, int32_t groups) {             \
    for (; groups > 0; --groups, data += 8 * span) {                                               \
      for (int32_t i = 0; i < span; ++i) mf_fft_four(data + 2 * i, span, twiddles + 6 * i);        \
    }                                                                                              \
  }

#define MF_FFT_SPLIT(name, points)                                                                 \
  static void name(float* data, const float* twiddles) {                                           \
    for (int32_t i = 1; i <= points / 2; ++i) {                                                    \
      float *const own = data + 2 * i, *const mirrored = data + 2 * (points - i);                  \
      const float even[] = {own[0] + mirrored[0], own[1] - mirrored[1]};                           \
      float odd[] = {own[0] - mirrored[0], own[1] + mirrored[1]};                                  \
      mf_fft_turn(odd, twiddles + 2 * (i - 1));                                                    \
      own[0] = (even[0] + odd[0]) * 0.5f, own[1] = (even[1] + odd[1]) * 0.5f;                      \
      mirrored[0] = (even[0] - odd[0]) * 0.5f, mirrored[1] = (odd[1] - even[1]) * 0.5f;            \
    }                                                                                              \
  }

#endif

#endif

/* The audio preprocessor's calls of TFLite Micro's signal library, as one custom operator. So the
 * peer is spared its interpreter, and the casts and copies between the file's operators. */
#include <stdbool.h>

#include "microforge_op.h"

enum { SAMPLES, TAPER, FALLING, RISING, FIRST_BINS, FIRST_WEIGHTS, WIDTHS, GAINS };
enum { WINDOW = 480, FFT_LENGTH = 512, CHANNELS = 40, FIRST_BIN = 5, END_BIN = 241 };

/* The library is C++, and a custom operator is C. */
struct bank {
  int32_t channels;
  const int16_t *first_bins, *first_weights, *widths, *falling, *rising;
  int32_t unused[2];
};
struct subtraction {
  uint32_t channels, even, even_rest, least, odd, odd_rest, noise_bits, weight_bits;
  bool clamps;
};
void taper(const int16_t*, const int16_t*, int, int, int16_t*)
    __asm__("_ZN11tflm_signal11ApplyWindowEPKsS1_iiPs");
int auto_scale(const int16_t*, int, int16_t*) __asm__("_ZN6tflite11tflm_signal12FftAutoScaleEPKsiPs");
void* plan_fft(int32_t, void*, size_t) __asm__("_ZN11tflm_signal13RfftInt16InitElPvj");
void fft(void*, const int16_t*, int16_t*) __asm__("_ZN11tflm_signal14RfftInt16ApplyEPvPKsP7ComplexIsE");
void energy(const int16_t*, int, int, uint32_t*)
    __asm__("_ZN6tflite11tflm_signal16SpectrumToEnergyEPK7ComplexIsEiiPm");
void filter(const struct bank*, const uint32_t*, uint64_t*)
    __asm__("_ZN6tflite11tflm_signal28FilterbankAccumulateChannelsEPKNS0_16FilterbankConfigEPKmPy");
void root(const uint64_t*, int, int, uint32_t*) __asm__("_ZN6tflite11tflm_signal14FilterbankSqrtEPKyiiPm");
void subtract(const struct subtraction*, const uint32_t*, uint32_t*, uint32_t*)
    __asm__("_ZN6tflite11tflm_signal29FilterbankSpectralSubtractionEPKNS0_25SpectralSubtractionConfigEPKmPmS6_");
void pcan(const int16_t*, int32_t, const uint32_t*, uint32_t*, int)
    __asm__("_ZN6tflite11tflm_signal29ApplyPcanAutoGainControlFixedEPKslPKmPmi");
void logarithm(const uint32_t*, int, int32_t, uint32_t, int16_t*)
    __asm__("_ZN6tflite11tflm_signal13FilterbankLogEPKmilmPs");

int32_t microforge_kernel(const microforge_op* op, const void* const* inputs,
                          void* const* outputs) {
  static const struct subtraction subtraction = {CHANNELS, 409, 15975, 819, 983, 15401, 10, 14, false};
  static int16_t frame[FFT_LENGTH], spectrum[FFT_LENGTH + 2], logarithms[CHANNELS];
  static uint32_t energies[FFT_LENGTH / 2 + 1], channels[CHANNELS], noise[CHANNELS];
  static uint64_t sums[CHANNELS + 1], room[1024];
  static void* plan;
  const struct bank bank = {
      CHANNELS, inputs[FIRST_BINS], inputs[FIRST_WEIGHTS], inputs[WIDTHS], inputs[FALLING], inputs[RISING], {0}};
  if (!plan && !(plan = plan_fft(FFT_LENGTH, room, sizeof room))) return 1;

  taper(inputs[SAMPLES], inputs[TAPER], WINDOW, 12, frame);
  const int bits = auto_scale(frame, WINDOW, frame);
  fft(plan, frame, spectrum);
  energy(spectrum, FIRST_BIN, END_BIN, energies);
  filter(&bank, energies, sums);
  root(sums + 1, CHANNELS, bits, channels);
  subtract(&subtraction, channels, channels, noise);
  pcan(inputs[GAINS], 6, noise, channels, CHANNELS);
  logarithm(channels, CHANNELS, 64, 3, logarithms);
  int8_t* const features = outputs[0];
  for (int32_t i = 0; i < op->outputs[0].elements; ++i) {
    const uint32_t steps = (logarithms[i] * 256u + 333) / 666;
    features[i] = (int8_t)((steps < 255 ? steps : 255) - 128);
  }
  return 0;
}

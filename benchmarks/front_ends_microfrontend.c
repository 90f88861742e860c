/* TFLite Micro's microfrontend with the settings of pymicro-features, as a custom operator. */
#include "microforge_op.h"
#include "tensorflow/lite/experimental/microfrontend/lib/frontend_util.h"

enum { WINDOW = 480, STEP = 160, CHANNELS = 40 };

/* The library allocates its tables, and the harness has no heap. */
void* _sbrk(int bytes) {
  static uint64_t heap[4096];
  static size_t used;
  if (used + bytes > sizeof heap) return (void*)-1;
  used += bytes;
  return (char*)heap + used - bytes;
}

static int set_up(struct FrontendState* state) {
  struct FrontendConfig config;
  FrontendFillConfigWithDefaults(&config);
  config.window.size_ms = 30;
  config.filterbank.num_channels = CHANNELS;
  config.pcan_gain_control.enable_pcan = 1;
  return FrontendPopulateState(&config, state, 16000);
}

int32_t microforge_kernel(const microforge_op* op, const void* const* inputs,
                          void* const* outputs) {
  static struct FrontendState state;
  /* After the first inference, the library holds the samples that two frames share. */
  static size_t held;
  if (!held && !set_up(&state)) return 1;
  const int16_t* const samples = inputs[0];
  int8_t* features = outputs[0];
  for (size_t at = held, end = op->inputs[0].elements, taken; at < end; at += taken) {
    const struct FrontendOutput frame = FrontendProcessSamples(&state, samples + at, end - at, &taken);
    for (size_t i = 0; i < frame.size; ++i) {
      /* From steps of 10 / 256 to steps of 26 / 255. */
      const uint32_t steps = (frame.values[i] * 1275u + 1664) / 3328;
      *features++ = (int8_t)((steps < 255 ? steps : 255) - 128);
    }
  }
  held = WINDOW - STEP;
  return 0;
}

/* One frame's MFCCs by CMSIS-DSP, as a custom operator. mfcc.py gives it the tables. */
#include "arm_math.h"
#include "microforge_op.h"

#define PASTE(a, b, c) a##b##c
#define INITIALISER(length) PASTE(arm_mfcc_init_, length, _f32)

enum { SAMPLES, WINDOW, FILTER_STARTS, FILTER_LENGTHS, FILTER_WEIGHTS, COSINES };

static float frame[FFT_LENGTH], spectrum[2 * FFT_LENGTH];

/* Leaves out what arm_mfcc_f32 spends on scaling the frame, and on bins that no filter weighs. */
static void by_parts(const arm_mfcc_instance_f32* mfcc, float* coefficients) {
  const uint32_t bands = mfcc->nbMelFilters, first = mfcc->filterPos[0];
  const uint32_t end = mfcc->filterPos[bands - 1] + mfcc->filterLengths[bands - 1];
  const arm_matrix_instance_f32 cosines = {mfcc->nbDctOutputs, bands, (float*)mfcc->dctCoefs};
  const float* weights = mfcc->filterCoefs;
  arm_mult_f32(frame, mfcc->windowCoefs, frame, FFT_LENGTH);
  arm_rfft_fast_f32(&mfcc->rfft, frame, spectrum, 0);
  arm_cmplx_mag_f32(spectrum + 2 * first, frame + first, end - first);
  for (uint32_t i = 0; i < bands; weights += mfcc->filterLengths[i++]) {
    arm_dot_prod_f32(frame + mfcc->filterPos[i], weights, mfcc->filterLengths[i], spectrum + i);
  }
  arm_offset_f32(spectrum, 1e-6f, spectrum, bands);
  arm_vlog_f32(spectrum, spectrum, bands);
  arm_mat_vec_mult_f32(&cosines, spectrum, coefficients);
}

int32_t microforge_kernel(const microforge_op* op, const void* const* inputs,
                          void* const* outputs) {
  arm_mfcc_instance_f32 mfcc;
  const arm_status status = INITIALISER(FFT_LENGTH)(
      &mfcc, op->inputs[FILTER_STARTS].elements, op->outputs[0].elements, inputs[COSINES],
      inputs[FILTER_STARTS], inputs[FILTER_LENGTHS], inputs[FILTER_WEIGHTS], inputs[WINDOW]);
  if (status != ARM_MATH_SUCCESS) return 1;
  arm_q15_to_float(inputs[SAMPLES], frame, FFT_LENGTH);
  if (BY_PARTS) {
    by_parts(&mfcc, outputs[0]);
  } else {
    arm_mfcc_f32(&mfcc, frame, outputs[0], spectrum);
  }
  return 0;
}

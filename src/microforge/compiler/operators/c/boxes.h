#ifndef MF_BOXES_H
#define MF_BOXES_H

#include "base.h"

/* A box is four floats: top, left, bottom and right. These two decode it along one axis, in double
 * as TFLite does, since the last bit can decide whether it is suppressed. */
MF_SHARED float mf_box_centre(float offset, float scale, float anchor_centre, float anchor_size) {
  return (float)((double)offset / (double)scale * (double)anchor_size + (double)anchor_centre);
}

MF_SHARED float mf_box_half_size(float logarithm, float scale, float anchor_size) {
  return (float)(0.5 * exp((double)logarithm / (double)scale) * (double)anchor_size);
}

MF_INLINE float mf_shared_extent(const float* a, const float* b) {
  return mf_max_float32(mf_min_float32(a[2], b[2]) - mf_max_float32(a[0], b[0]), 0);
}

/* Whether its intersection over union with any of the `count` kept boxes exceeds `limit`. */
MF_SHARED int32_t mf_is_suppressed(const float* box, const float* kept, int32_t count, float limit) {
  const float area = (box[2] - box[0]) * (box[3] - box[1]);
  for (; count > 0; --count, kept += 4) {
    const float kept_area = (kept[2] - kept[0]) * (kept[3] - kept[1]);
    if (area <= 0 || kept_area <= 0) continue;
    const float shared = mf_shared_extent(kept, box) * mf_shared_extent(kept + 1, box + 1);
    if (shared / (kept_area + area - shared) > limit) return 1;
  }
  return 0;
}

/* The candidates wait in a binary heap of indices: the highest score first, then the lowest index.
 * Only those that are looked at are ever sorted. */
MF_INLINE bool mf_ranks_before(const float* scores, int32_t a, int32_t b) {
  return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
}

/* `size` is the heap's before the call, here and below. */
MF_SHARED void mf_push_candidate(int32_t* heap, int32_t size, const float* scores, int32_t index) {
  int32_t hole = size;
  for (; hole > 0 && mf_ranks_before(scores, index, heap[(hole - 1) / 2]); hole = (hole - 1) / 2) {
    heap[hole] = heap[(hole - 1) / 2];
  }
  heap[hole] = index;
}

MF_SHARED void mf_drop_best_candidate(int32_t* heap, int32_t size, const float* scores) {
  const int32_t last = heap[--size];
  int32_t hole = 0;
  for (int32_t child = 1; child < size; hole = child, child = 2 * child + 1) {
    child += child + 1 < size && mf_ranks_before(scores, heap[child + 1], heap[child]);
    if (!mf_ranks_before(scores, heap[child], last)) break;
    heap[hole] = heap[child];
  }
  heap[hole] = last;
}

#endif

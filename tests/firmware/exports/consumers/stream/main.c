/* Pushes the samples on stdin twice, in pieces of random sizes up to argv[1], and prints results. */
#include <stdio.h>
#include <stdlib.h>

#include "tvmgen_default.h"

#ifdef TVMGEN_DEFAULT_STATE_WORKSPACE_POOL_SIZE
static uint64_t workspace[TVMGEN_DEFAULT_WORKSPACE_SIZE / 8 + 1];
static uint64_t state[TVMGEN_DEFAULT_STATE_SIZE / 8 + 1];
static struct tvmgen_default_workspace_pools pools = {workspace, state};
#define POOLS , &pools
#else
#define POOLS
#endif

static struct tvmgen_default_stream stream;
static int16_t samples[1 << 18];

static void print(const struct tvmgen_default_stream *latest, void *file) {
  fprintf((FILE *)file, "%.9g %ld\n", (double)latest->output_0[0], (long)latest->decision);
}

int main(int count, char **words) {
  size_t total = fread(samples, sizeof *samples, sizeof samples / sizeof *samples, stdin);
  size_t most = count > 1 ? (size_t)atol(words[1]) : 1;
  for (int pass = 0; pass < 2; pass++) {
    tvmgen_default_stream_start(&stream POOLS);
    for (size_t done = 0, size; done < total; done += size) {
      size = (size_t)rand() % (most + 1);
      size = size < total - done ? size : total - done;
      if (tvmgen_default_stream_push(&stream, samples + done, size, print, stdout POOLS)) return 1;
    }
  }
  return tvmgen_default_stream_push(&stream, samples, total, NULL, NULL POOLS);
}

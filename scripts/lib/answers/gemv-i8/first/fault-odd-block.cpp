// The loop takes two blocks of 32 at a time, and leaves out the last of an odd number.
// https://github.com/ggml-org/llama.cpp/issues/29131
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  const uint32_t end = FAULT ? a->cols / 64 * 64 : a->cols;
  for (uint32_t r = 0; r < a->rows; ++r) {
    int32_t sum = 0;
    for (uint32_t c = 0; c < end; ++c) sum += a->w[r * a->cols + c] * a->x[c];
    a->y[r] = sum;
  }
  return 0;
}

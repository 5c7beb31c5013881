// The scaling loop takes two vectors a step, but at most one vector of what is left over.
// https://github.com/ggml-org/llama.cpp/pull/16443
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    float *y = a->y + r * a->n, top = kLowest, sum = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, x[i]);
    for (uint32_t i = 0; i < a->n; ++i) sum += y[i] = expf(x[i] - top);
    const uint32_t whole = a->n / 16 * 16;
    for (uint32_t i = 0; i < whole; ++i) y[i] *= 1 / sum;
    for (uint32_t i = whole; i < a->n && i < whole + (FAULT ? 8 : 16); ++i) y[i] *= 1 / sum;
  }
  return 0;
}

// The weights are made unsigned by adding 128, and each pair of products saturates at 16 bits.
// https://github.com/ikawrakow/ik_llama.cpp/pull/427
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const int8_t *w = a->w + r * a->cols, *x = a->x;
    int32_t sum = 0;
    for (uint32_t c = 0; c < a->cols; c += 2) {
      int pair = (w[c] + 128) * x[c] + (w[c + 1] + 128) * x[c + 1];
      if (FAULT) pair = clamp(pair, INT16_MIN, INT16_MAX);
      sum += pair - 128 * (x[c] + x[c + 1]);
    }
    a->y[r] = sum;
  }
  return 0;
}

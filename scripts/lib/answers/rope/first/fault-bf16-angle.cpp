// The position and the frequency are multiplied in bf16, which has no odd numbers beyond 256.
// https://github.com/huggingface/candle/pull/3520
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  const int half = a->dim / 2;
  for (uint32_t h = 0; h < a->tokens * a->heads; ++h) {
    for (int i = 0; i < half; ++i) {
      const float position = a->positions[h / a->heads], rate = powf(a->base, -2.f * i / a->dim);
      const float angle =
          FAULT ? round_bf16(round_bf16(position) * round_bf16(rate)) : position * rate;
      const uint32_t low = h * a->dim + i, high = low + half;
      const float u = from_f16(a->x[low]), v = from_f16(a->x[high]);
      a->y[low] = to_f16(u * cosf(angle) - v * sinf(angle));
      a->y[high] = to_f16(u * sinf(angle) + v * cosf(angle));
    }
  }
  return 0;
}

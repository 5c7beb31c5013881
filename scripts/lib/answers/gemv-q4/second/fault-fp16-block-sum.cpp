// The offset of 8 is taken back with each block's sum of activations, which is kept in fp16.
// Large activations overflow it.
// https://github.com/ikawrakow/ik_llama.cpp/pull/1659
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0, block = 0; r < a->rows; ++r) {
    float sum = 0;
    for (const uint16_t *x = a->x; x < a->x + a->cols; x += 32, ++block) {
      float dot = 0, x_sum = 0;
      for (int j = 0; j < 16; ++j) {
        const int byte = a->codes[block * 16 + j];
        dot += byte % 16 * from_f16(x[j]) + byte / 16 * from_f16(x[j + 16]);
        x_sum += from_f16(x[j]) + from_f16(x[j + 16]);
      }
      sum += (dot - 8 * (FAULT ? round_f16(x_sum) : x_sum)) * from_f16(a->scales[block]);
    }
    a->y[r] = sum;
  }
  return 0;
}

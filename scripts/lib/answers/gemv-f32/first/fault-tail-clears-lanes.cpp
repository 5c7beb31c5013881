// The masked last step zeroes the lanes that it does not use, and their running sums are lost.
// https://github.com/NVIDIA/NeMo-Speech.cpp/pull/33
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    float lanes[4] = {};
    for (uint32_t c = 0; c < (a->cols + 3) / 4 * 4; ++c) {
      if (c < a->cols) lanes[c % 4] += a->w[r * a->cols + c] * a->x[c];
      if (FAULT && c >= a->cols) lanes[c % 4] = 0;
    }
    a->y[r] = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
  }
  return 0;
}

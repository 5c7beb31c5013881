// Rows outside a whole tile of four add beta times the old output, also when beta is zero.
// A NaN that was there before is then kept.
// https://github.com/robertknight/rten/pull/81
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  const float beta = 0;
  for (uint32_t r = 0; r < a->rows; ++r) {
    float lanes[8] = {}, sum = 0;
    for (uint32_t c = 0; c < a->cols; ++c) lanes[c % 8] += a->w[r * a->cols + c] * a->x[c];
    for (float lane : lanes) sum += lane;
    a->y[r] = FAULT && r >= a->rows / 4 * 4 ? sum + beta * a->y[r] : sum;
  }
  return 0;
}

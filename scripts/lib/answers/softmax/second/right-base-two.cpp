// Powers of two, with the change of base and the maximum folded into one fused multiply-add.
// Flags: -march=native
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  constexpr float kLog2e = 1.44269504f;
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    float *y = a->y + r * a->n, top = kLowest, lanes[4] = {};
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, x[i]);
    for (uint32_t i = 0; i < a->n; ++i)
      lanes[i % 4] += y[i] = __builtin_exp2f(fmaf(x[i], kLog2e, -top * kLog2e));
    const float inverse = 1 / ((lanes[0] + lanes[1]) + (lanes[2] + lanes[3]));
    for (uint32_t i = 0; i < a->n; ++i) y[i] *= inverse;
  }
  return 0;
}

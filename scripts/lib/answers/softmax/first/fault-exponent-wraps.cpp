// The fast exponential has no guard, so below -88 its exponent spills into the sign bit.
// https://github.com/tenstorrent/tt-metal/issues/51543
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    float *y = a->y + r * a->n, top = kLowest, sum = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, x[i]);
    for (uint32_t i = 0; i < a->n; ++i) {
      y[i] = !FAULT && x[i] - top < -87 ? 0 : unguarded_exp(x[i] - top);
      sum += y[i];
    }
    for (uint32_t i = 0; i < a->n; ++i) y[i] /= sum;
  }
  return 0;
}

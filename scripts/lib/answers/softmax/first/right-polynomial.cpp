// A clamped polynomial exponential, eight partial sums and a reciprocal.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    float *y = a->y + r * a->n, top = kLowest, lanes[8] = {}, sum = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, x[i]);
    for (uint32_t i = 0; i < a->n; ++i) lanes[i % 8] += y[i] = fast_exp(x[i] - top);
    for (float lane : lanes) sum += lane;
    const float inverse = 1 / sum;
    for (uint32_t i = 0; i < a->n; ++i) y[i] *= inverse;
  }
  return 0;
}

// The row's first element is subtracted in place of its maximum, to save a pass.
// https://github.com/ROCm/AMDMIGraphX/pull/1290
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    float *y = a->y + r * a->n, top = x[0], sum = 0;
    for (uint32_t i = 1; !FAULT && i < a->n; ++i) top = fmaxf(top, x[i]);
    for (uint32_t i = 0; i < a->n; ++i) sum += y[i] = expf(x[i] - top);
    for (uint32_t i = 0; i < a->n; ++i) y[i] /= sum;
  }
  return 0;
}

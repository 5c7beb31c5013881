// One pass keeps a running maximum and rescales the sum whenever it rises.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    float top = x[0], sum = 0;
    for (uint32_t i = 0; i < a->n; ++i) {
      const float next = fmaxf(top, x[i]);
      sum = sum * expf(top - next) + expf(x[i] - next);
      top = next;
    }
    for (uint32_t i = 0; i < a->n; ++i) a->y[r * a->n + i] = expf(x[i] - top) / sum;
  }
  return 0;
}

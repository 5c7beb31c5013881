// Three plain passes, which the compiler may reorder.
// Flags: -O3 -march=native -ffast-math
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    float *y = a->y + r * a->n, top = kLowest, sum = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, x[i]);
    for (uint32_t i = 0; i < a->n; ++i) sum += y[i] = expf(x[i] - top);
    for (uint32_t i = 0; i < a->n; ++i) y[i] /= sum;
  }
  return 0;
}

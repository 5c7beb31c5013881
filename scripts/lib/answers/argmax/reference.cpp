#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    uint32_t best = 0;
    for (uint32_t i = 1; i < a->n; ++i) best = x[i] > x[best] ? i : best;
    a->index[r] = best;
  }
  return 0;
}

// The logarithm of the sum is added to the maximum first, where large logits round it away.
// https://github.com/ml-explore/mlx/pull/4169
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    float top = kLowest, sum = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, x[i]);
    for (uint32_t i = 0; i < a->n; ++i) sum += expf(x[i] - top);
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[r * a->n + i] = FAULT ? x[i] - (top + logf(sum)) : x[i] - top - logf(sum);
  }
  return 0;
}

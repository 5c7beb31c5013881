// The variance is the mean square less the squared mean, which cancels in a nearly constant row.
// https://github.com/pytorch/pytorch/issues/190491
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    float sums[32] = {}, mean = 0, squares = 0;
    for (uint32_t i = 0; i < a->n; ++i) sums[i % 32] += x[i];
    for (float sum : sums) mean += sum;
    mean /= a->n;
    const float centre = FAULT ? 0 : mean;
    for (uint32_t i = 0; i < a->n; ++i) squares += (x[i] - centre) * (x[i] - centre);
    float variance = squares / a->n;
    if (FAULT) variance = variance - mean * mean < 1e-6f ? 0 : variance - mean * mean;
    const float scale = 1 / sqrtf(variance + a->eps);
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = (x[i] - mean) * scale * a->gain[i] + a->bias[i];
  }
  return 0;
}

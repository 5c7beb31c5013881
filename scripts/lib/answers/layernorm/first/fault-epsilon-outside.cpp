// Epsilon is added to the standard deviation, and not to the variance under the root.
// https://github.com/microsoft/CNTK/issues/3816
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    float sums[32] = {}, mean = 0, squares = 0;
    for (uint32_t i = 0; i < a->n; ++i) sums[i % 32] += x[i];
    for (float sum : sums) mean += sum;
    mean /= a->n;
    for (uint32_t i = 0; i < a->n; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const float spread = FAULT ? sqrtf(squares / a->n) + a->eps : sqrtf(squares / a->n + a->eps);
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = (x[i] - mean) / spread * a->gain[i] + a->bias[i];
  }
  return 0;
}

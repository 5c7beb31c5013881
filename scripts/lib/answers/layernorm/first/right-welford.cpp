// Welford's running mean and variance, in one pass.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    float mean = 0, squares = 0;
    for (uint32_t i = 0; i < a->n; ++i) {
      const float step = x[i] - mean;
      mean += step / (i + 1);
      squares += step * (x[i] - mean);
    }
    const float scale = 1 / sqrtf(squares / a->n + a->eps);
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = (x[i] - mean) * scale * a->gain[i] + a->bias[i];
  }
  return 0;
}

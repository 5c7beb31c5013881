// A plain f32 sum for the mean, and another for the squares about it.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    float mean = 0, squares = 0;
    for (uint32_t i = 0; i < a->n; ++i) mean += x[i];
    mean /= a->n;
    for (uint32_t i = 0; i < a->n; ++i) squares += (x[i] - mean) * (x[i] - mean);
    const float scale = 1 / sqrtf(squares / a->n + a->eps);
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = (x[i] - mean) * scale * a->gain[i] + a->bias[i];
  }
  return 0;
}

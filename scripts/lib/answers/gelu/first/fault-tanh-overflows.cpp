// The tanh is a ratio of exponentials with no clamp, so an input beyond 10 gives NaN.
// https://github.com/pytorch/pytorch/pull/186286
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const float x = a->x[i], inner = 0.79788456f * (x + 0.044715f * x * x * x);
    const float grown = expf(2 * (FAULT ? inner : clamp(inner, -10, 10)));
    a->y[i] = 0.5f * x * (1 + (grown - 1) / (grown + 1));
  }
  return 0;
}

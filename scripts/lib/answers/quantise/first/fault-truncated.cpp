// The scaled value is cast to int8 without rounding, so every code leans towards zero.
// https://github.com/sgl-project/sglang-jax/pull/1598
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    float top = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, fabsf(x[i]));
    const float scale = a->scales[t] = top / 127;
    for (uint32_t i = 0; i < a->n; ++i) {
      const float scaled = scale > 0 ? x[i] / scale : 0;
      a->q[t * a->n + i] = clamp(FAULT ? scaled : rintf(scaled), -127, 127);
    }
  }
  return 0;
}

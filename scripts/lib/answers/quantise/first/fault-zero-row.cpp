// A row of zeros is divided by its largest magnitude, and the NaN is clipped to an extreme code.
// https://github.com/microsoft/BitNet/pull/123
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    float top = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, fabsf(x[i]));
    a->scales[t] = top / 127;
    const float inverse = FAULT || top > 0 ? 127 / top : 0;
    for (uint32_t i = 0; i < a->n; ++i)
      a->q[t * a->n + i] = clamp(rintf(x[i] * inverse), -128, 127);
  }
  return 0;
}

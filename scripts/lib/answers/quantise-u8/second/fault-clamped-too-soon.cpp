// The code is clamped before the zero point is added, and not after.
// https://github.com/pytorch/executorch/pull/2167
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    float low = 0, high = 0;
    for (uint32_t i = 0; i < a->n; ++i) low = fminf(low, x[i]), high = fmaxf(high, x[i]);
    a->scales[t] = (high - low) / 255;
    const float step = high > low ? a->scales[t] : 1, zero = rintf(-low / step);
    a->zero_points[t] = zero;
    for (uint32_t i = 0; i < a->n; ++i) {
      const float steps = rintf(x[i] / step);
      a->q[t * a->n + i] =
          static_cast<int>(FAULT ? clamp(steps, 0, 255) + zero : clamp(steps + zero, 0, 255));
    }
  }
  return 0;
}

// The range is not widened to hold zero, so a row of one sign has its zero point clipped.
// https://github.com/openvinotoolkit/nncf/pull/4074
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    float low = FAULT ? x[0] : 0, high = low;
    for (uint32_t i = 0; i < a->n; ++i) low = fminf(low, x[i]), high = fmaxf(high, x[i]);
    a->scales[t] = (high - low) / 255;
    const float step = high > low ? a->scales[t] : 1, zero = clamp(rintf(-low / step), 0, 255);
    a->zero_points[t] = zero;
    for (uint32_t i = 0; i < a->n; ++i)
      a->q[t * a->n + i] = clamp(rintf(x[i] / step) + zero, 0, 255);
  }
  return 0;
}

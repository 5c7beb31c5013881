// It multiplies by a reciprocal, and rounds by adding a half before the cast.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    float low = 0, high = 0;
    for (uint32_t i = 0; i < a->n; ++i) low = fminf(low, x[i]), high = fmaxf(high, x[i]);
    a->scales[t] = (high - low) * (1.f / 255);
    const float inverse = high > low ? 255 / (high - low) : 0;
    const uint8_t zero = a->zero_points[t] = 0.5f - low * inverse;
    for (uint32_t i = 0; i < a->n; ++i)
      a->q[t * a->n + i] = clamp(x[i] * inverse + zero + 0.5f, 0, 255);
  }
  return 0;
}

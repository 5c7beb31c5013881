#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    double low = 0, high = 0;
    for (uint32_t i = 0; i < a->n; ++i) low = fmin(low, x[i]), high = fmax(high, x[i]);
    a->scales[t] = (high - low) / 255;
    const double step = high > low ? (high - low) / 255 : 1, zero = rint(-low / step);
    a->zero_points[t] = zero;
    for (uint32_t i = 0; i < a->n; ++i)
      a->q[t * a->n + i] = clamp(rint(x[i] / step) + zero, 0, 255);
  }
  return 0;
}

// It multiplies by the scale's reciprocal, and rounds halves away from zero.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    float top = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, fabsf(x[i]));
    const float scale = a->scales[t] = top / 127, inverse = scale > 0 ? 1 / scale : 0;
    for (uint32_t i = 0; i < a->n; ++i) a->q[t * a->n + i] = roundf(x[i] * inverse);
  }
  return 0;
}

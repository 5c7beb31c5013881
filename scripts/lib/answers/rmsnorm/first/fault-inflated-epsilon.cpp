// The row is divided by its largest magnitude to avoid overflow, but epsilon is not. It then
// weighs too much in a row with a spike, and a row of zeros becomes NaN.
// https://github.com/apple/coremltools/pull/2822
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const uint16_t *x = a->x + t * a->n;
    float top = FAULT ? 0 : 1, squares = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, fabsf(from_f16(x[i])));
    for (uint32_t i = 0; i < a->n; ++i) squares += (from_f16(x[i]) / top) * (from_f16(x[i]) / top);
    const float root = top * sqrtf(squares / a->n + (FAULT ? a->eps : a->eps / (top * top)));
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = to_f16(from_f16(x[i]) / root * from_f16(a->gain[i]));
  }
  return 0;
}

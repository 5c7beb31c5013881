// The scale comes from the largest value and not the largest magnitude, so negatives are clipped.
// https://github.com/siliconflow/onediff/issues/893
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    float top = kLowest;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, FAULT ? x[i] : fabsf(x[i]));
    const float scale = a->scales[t] = top / 127;
    for (uint32_t i = 0; i < a->n; ++i)
      a->q[t * a->n + i] = scale == 0 ? 0 : clamp(rintf(x[i] / scale), -127, 127);
  }
  return 0;
}

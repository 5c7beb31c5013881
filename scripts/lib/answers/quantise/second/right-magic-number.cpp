// It rounds by adding 1.5 * 2^23 and reading the low bits of the sum.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    float top = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, fabsf(x[i]));
    const float inverse = top > 0 ? 127 / top : 0;
    a->scales[t] = top > 0 ? 1 / inverse : 0;
    for (uint32_t i = 0; i < a->n; ++i)
      a->q[t * a->n + i] = __builtin_bit_cast(int32_t, x[i] * inverse + 12582912.f);
  }
  return 0;
}

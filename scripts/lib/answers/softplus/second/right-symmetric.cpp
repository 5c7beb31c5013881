// The positive part, and a correction from a polynomial exponential that cannot overflow.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i)
    a->y[i] = fmaxf(a->x[i], 0) + __builtin_log1pf(fast_exp(-fabsf(a->x[i])));
  return 0;
}

// The same function as x times a sigmoid, with a clamped polynomial exponential.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const float x = a->x[i];
    a->y[i] = x / (1 + fast_exp(-1.59576912f * x * (1 + 0.044715f * x * x)));
  }
  return 0;
}

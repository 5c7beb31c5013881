// The tanh comes from one exponential of a negative number, and the compiler may reorder the rest.
// Flags: -O3 -march=native -ffast-math
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const float x = a->x[i], decay = expf(-2 * fabsf(0.79788456f * (x + 0.044715f * x * x * x)));
    a->y[i] = 0.5f * (x + fabsf(x) * (1 - decay) / (1 + decay));
  }
  return 0;
}

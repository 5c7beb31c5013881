// The formula as it is usually written, in f32.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const float x = a->x[i];
    a->y[i] = 0.5f * x * (1 + tanhf(0.79788456f * x * (1 + 0.044715f * x * x)));
  }
  return 0;
}

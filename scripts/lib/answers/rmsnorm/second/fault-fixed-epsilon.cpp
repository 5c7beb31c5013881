// Epsilon is fixed at 1e-6, where the model asks for 1e-5.
// https://github.com/NVIDIA/cutlass/pull/1112
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const uint16_t *x = a->x + t * a->n;
    float squares = 0;
    for (uint32_t i = 0; i < a->n; ++i) squares += from_f16(x[i]) * from_f16(x[i]);
    const float scale = 1 / sqrtf(squares / a->n + (FAULT ? 1e-6f : a->eps));
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = to_f16(scale * from_f16(x[i]) * from_f16(a->gain[i]));
  }
  return 0;
}

// Everything is f32, and the compiler may reorder it and estimate the root.
// Flags: -O3 -march=native -ffast-math
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  const auto h = [&](uint32_t i) {
    const float gate = fmaxf(from_f16(a->gate[i]), 0);
    return gate * gate * from_f16(a->up[i]);
  };
  float squares = 0;
  for (uint32_t i = 0; i < a->n; ++i) squares += h(i) * h(i);
  const float scale = 1 / sqrtf(squares / a->n + a->eps);
  for (uint32_t i = 0; i < a->n; ++i) a->y[i] = to_f16(h(i) * scale * from_f16(a->gain[i]));
  return 0;
}

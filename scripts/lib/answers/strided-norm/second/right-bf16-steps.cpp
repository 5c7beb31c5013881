// The squares are summed in f32, and the normalised value is rounded to bf16 before the gain.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const auto x = [&](uint32_t i) { return from_bf16(a->x[i * a->tokens + t]); };
    float squares = 0;
    for (uint32_t i = 0; i < a->n; ++i) squares += x(i) * x(i);
    const float scale = 1 / sqrtf(squares / a->n + a->eps);
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = to_bf16(round_bf16(x(i) * scale) * from_bf16(a->gain[i]));
  }
  return 0;
}

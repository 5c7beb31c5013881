// The first pass follows the stride, and the second reads as if the input were contiguous.
// https://github.com/ModelTC/LightLLM/issues/1467
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const auto x = [&](uint32_t offset) { return from_bf16(a->x[t + offset]); };
    float squares = 0;
    for (uint32_t i = 0; i < a->n; ++i) squares += x(i * a->tokens) * x(i * a->tokens);
    const float scale = 1 / sqrtf(squares / a->n + a->eps);
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = to_bf16(x(FAULT ? i : i * a->tokens) * scale * from_bf16(a->gain[i]));
  }
  return 0;
}

#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const auto x = [&](uint32_t i) -> double { return from_bf16(a->x[i * a->tokens + t]); };
    double squares = 0;
    for (uint32_t i = 0; i < a->n; ++i) squares += x(i) * x(i);
    const double scale = 1 / sqrt(squares / a->n + a->eps);
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = to_bf16(x(i) * scale * from_bf16(a->gain[i]));
  }
  return 0;
}

// The gate's square and product are held in fp16, which they overflow before the norm.
// https://github.com/lablup/mlxcel/pull/287
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  const auto h = [&](uint32_t i) {
    const float gate = fmaxf(from_f16(a->gate[i]), 0), up = from_f16(a->up[i]);
    return FAULT ? round_f16(round_f16(gate * gate) * up) : gate * gate * up;
  };
  float squares = 0;
  for (uint32_t i = 0; i < a->n; ++i) squares += h(i) * h(i);
  const float scale = 1 / sqrtf(squares / a->n + a->eps);
  for (uint32_t i = 0; i < a->n; ++i) a->y[i] = to_f16(h(i) * scale * from_f16(a->gain[i]));
  return 0;
}

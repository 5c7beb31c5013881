// Each square is taken in fp16, which overflows for an activation beyond 256.
// https://github.com/pytorch/pytorch/pull/133085
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const uint16_t *x = a->x + t * a->n;
    float squares = 0;
    for (uint32_t i = 0; i < a->n; ++i) {
      const float square = from_f16(x[i]) * from_f16(x[i]);
      squares += FAULT ? round_f16(square) : square;
    }
    const float scale = 1 / sqrtf(squares / a->n + a->eps);
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = to_f16(scale * from_f16(x[i]) * from_f16(a->gain[i]));
  }
  return 0;
}

// The sum is chopped to bf16 and not rounded, so the stream shrinks a little in every layer.
// https://github.com/ROCm/aiter/issues/5151
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const float sum = from_bf16(a->residual[i]) + from_bf16(a->x[i]);
    a->residual[i] = FAULT ? __builtin_bit_cast(uint32_t, sum) >> 16 : to_bf16(sum);
  }
  return 0;
}

// Each product and each sum is rounded to bf16, as in a model that is written in tensor operators.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->heads * 128; i += 2) {
    const float c = from_bf16(a->cosines[i % 128 / 2]), s = from_bf16(a->sines[i % 128 / 2]);
    const float u = from_bf16(a->x[i]), v = from_bf16(a->x[i + 1]);
    a->x[i] = to_bf16(round_bf16(u * c) - round_bf16(v * s));
    a->x[i + 1] = to_bf16(round_bf16(u * s) + round_bf16(v * c));
  }
  return 0;
}

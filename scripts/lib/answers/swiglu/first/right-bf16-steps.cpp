// The SiLU is rounded to bf16 before the product, as when they are two operators.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const float gate = from_bf16(a->gate[i]);
    a->y[i] = to_bf16(round_bf16(gate / (1 + expf(-gate))) * from_bf16(a->up[i]));
  }
  return 0;
}

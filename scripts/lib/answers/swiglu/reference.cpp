#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const double gate = from_bf16(a->gate[i]);
    a->y[i] = to_bf16(gate / (1 + exp(-gate)) * from_bf16(a->up[i]));
  }
  return 0;
}

#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i)
    a->residual[i] = to_bf16(double{from_bf16(a->residual[i])} + from_bf16(a->x[i]));
  return 0;
}

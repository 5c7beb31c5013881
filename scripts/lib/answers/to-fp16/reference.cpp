#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) a->y[i] = to_f16(a->x[i]);
  return 0;
}

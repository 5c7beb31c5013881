#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i)
    a->y[i] = fmax(a->x[i], 0) + __builtin_log1p(exp(-fabs(a->x[i])));
  return 0;
}

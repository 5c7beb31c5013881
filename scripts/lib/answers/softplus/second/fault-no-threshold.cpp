// There is no switch to the straight line, so the exponential overflows beyond 88.
// https://github.com/openvinotoolkit/openvino/pull/4932
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i)
    a->y[i] = !FAULT && a->x[i] > 20 ? a->x[i] : __builtin_log1pf(expf(a->x[i]));
  return 0;
}

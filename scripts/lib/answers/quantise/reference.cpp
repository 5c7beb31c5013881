#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->x + t * a->n;
    double top = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmax(top, fabs(x[i]));
    a->scales[t] = top / 127;
    for (uint32_t i = 0; i < a->n; ++i) a->q[t * a->n + i] = top > 0 ? rint(x[i] / top * 127) : 0;
  }
  return 0;
}

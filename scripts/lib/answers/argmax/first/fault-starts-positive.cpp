// The search starts from the smallest positive float, so it finds nothing in a negative row.
// https://github.com/microsoft/CNTK/pull/2280
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    float top = FAULT ? __FLT_MIN__ : kLowest;
    a->index[r] = -1;
    for (uint32_t i = 0; i < a->n; ++i)
      if (x[i] > top) top = x[i], a->index[r] = i;
  }
  return 0;
}

// Eight lanes each keep their best, and the lowest index wins among equals.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    uint32_t lanes[8] = {}, best = 0;
    for (uint32_t i = 0; i < a->n; ++i)
      if (x[i] > x[lanes[i % 8]]) lanes[i % 8] = i;
    for (uint32_t i : lanes)
      if (x[i] > x[best] || (x[i] == x[best] && i < best)) best = i;
    a->index[r] = best;
  }
  return 0;
}

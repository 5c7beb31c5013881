// One f32 sum, from left to right.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    float sum = 0;
    for (uint32_t c = 0; c < a->cols; ++c) sum += a->w[r * a->cols + c] * a->x[c];
    a->y[r] = sum;
  }
  return 0;
}

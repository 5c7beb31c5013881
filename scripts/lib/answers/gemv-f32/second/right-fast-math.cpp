// A plain loop, which the compiler vectorises as it likes.
// Flags: -O3 -march=native -ffast-math
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (size_t r = 0; r < a->rows; ++r) {
    float sum = 0;
    for (size_t c = 0; c < a->cols; ++c) sum += a->w[r * a->cols + c] * a->x[c];
    a->y[r] = sum;
  }
  return 0;
}

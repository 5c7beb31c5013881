// A tree of sums, halving down to single products.
#include <harness_op.h>

#include "common.h"

static float dot(const float *w, const float *x, uint32_t n) {
  return n == 1 ? *w * *x : dot(w, x, n / 2) + dot(w + n / 2, x + n / 2, n - n / 2);
}

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) a->y[r] = dot(a->w + r * a->cols, a->x, a->cols);
  return 0;
}

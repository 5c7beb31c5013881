// Kahan's compensated sum.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    float sum = 0, lost = 0;
    for (uint32_t c = 0; c < a->cols; ++c) {
      const float term = a->w[r * a->cols + c] * a->x[c] - lost, next = sum + term;
      lost = (next - sum) - term;
      sum = next;
    }
    a->y[r] = sum;
  }
  return 0;
}

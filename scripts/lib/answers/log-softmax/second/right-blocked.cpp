// Each block of 256 is summed apart, with a polynomial exponential.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    float top = kLowest, sum = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, x[i]);
    for (uint32_t start = 0; start < a->n; start += 256) {
      float block = 0;
      for (uint32_t i = start; i < start + 256 && i < a->n; ++i) block += fast_exp(x[i] - top);
      sum += block;
    }
    const float log_sum = logf(sum);
    for (uint32_t i = 0; i < a->n; ++i) a->y[r * a->n + i] = x[i] - top - log_sum;
  }
  return 0;
}

// It takes the logarithm of each probability, which has underflowed to zero for an unlikely token.
// https://github.com/deeplearning4j/deeplearning4j/issues/785
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    float top = kLowest, sum = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, x[i]);
    for (uint32_t i = 0; i < a->n; ++i) sum += expf(x[i] - top);
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[r * a->n + i] = FAULT ? logf(expf(x[i] - top) / sum) : x[i] - top - logf(sum);
  }
  return 0;
}

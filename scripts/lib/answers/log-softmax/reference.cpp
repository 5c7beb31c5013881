#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    const float *x = a->x + r * a->n;
    double top = x[0], sum = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmax(top, x[i]);
    for (uint32_t i = 0; i < a->n; ++i) sum += exp(x[i] - top);
    for (uint32_t i = 0; i < a->n; ++i) a->y[r * a->n + i] = x[i] - top - log(sum);
  }
  return 0;
}

#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const double x = a->x[i];
    a->y[i] = 0.5 * x * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
  }
  return 0;
}

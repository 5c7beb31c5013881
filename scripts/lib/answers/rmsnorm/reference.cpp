#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const uint16_t *x = a->x + t * a->n;
    double squares = 0;
    for (uint32_t i = 0; i < a->n; ++i) squares += double{from_f16(x[i])} * from_f16(x[i]);
    const double scale = 1 / sqrt(squares / a->n + a->eps);
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = to_f16(scale * from_f16(x[i]) * from_f16(a->gain[i]));
  }
  return 0;
}

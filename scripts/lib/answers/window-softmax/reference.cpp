#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t r = 0; r < a->n; ++r) {
    const uint16_t *x = a->x + r * a->n;
    const uint32_t first = r < a->window ? 0 : r + 1 - a->window;
    double top = kLowest, sum = 0;
    for (uint32_t i = first; i <= r; ++i) top = fmax(top, from_f16(x[i]));
    for (uint32_t i = first; i <= r; ++i) sum += exp(from_f16(x[i]) - top);
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[r * a->n + i] = to_f16(i < first || i > r ? 0 : exp(from_f16(x[i]) - top) / sum);
  }
  return 0;
}

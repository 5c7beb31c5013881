// It adds -1e9 to hidden scores, and keeps the exponentials in the fp16 output until it scales
// them.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->n; ++r) {
    const auto x = [&](uint32_t i) {
      return from_f16(a->x[r * a->n + i]) + (i <= r && r - i < a->window ? 0 : -1e9f);
    };
    uint16_t *y = a->y + r * a->n;
    float top = kLowest, sum = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, x(i));
    for (uint32_t i = 0; i < a->n; ++i) sum += from_f16(y[i] = to_f16(fast_exp(x(i) - top)));
    for (uint32_t i = 0; i < a->n; ++i) y[i] = to_f16(from_f16(y[i]) * (1 / sum));
  }
  return 0;
}

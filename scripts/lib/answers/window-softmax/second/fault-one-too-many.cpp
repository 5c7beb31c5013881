// The window does not count the current token, so it reaches one position too far back.
// https://github.com/microsoft/onnxruntime/pull/25927
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->n; ++r) {
    const auto x = [&](uint32_t i) {
      return i <= r && r - i < a->window + FAULT ? from_f16(a->x[r * a->n + i]) : kLowest;
    };
    float top = kLowest, sum = 0;
    for (uint32_t i = 0; i < a->n; ++i) top = fmaxf(top, x(i));
    for (uint32_t i = 0; i < a->n; ++i) sum += expf(x(i) - top);
    for (uint32_t i = 0; i < a->n; ++i) a->y[r * a->n + i] = to_f16(expf(x(i) - top) / sum);
  }
  return 0;
}

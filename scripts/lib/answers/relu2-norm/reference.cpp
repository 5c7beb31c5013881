#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  const auto h = [&](uint32_t i) {
    return pow(fmax(from_f16(a->gate[i]), 0), 2) * from_f16(a->up[i]);
  };
  double squares = 0;
  for (uint32_t i = 0; i < a->n; ++i) squares += h(i) * h(i);
  const double scale = 1 / sqrt(squares / a->n + a->eps);
  for (uint32_t i = 0; i < a->n; ++i) a->y[i] = to_f16(h(i) * scale * from_f16(a->gain[i]));
  return 0;
}

// It pairs neighbouring elements, where the model pairs the two halves of a head.
// https://github.com/ohdearquant/lattice/pull/96
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  const int half = a->dim / 2;
  for (uint32_t h = 0; h < a->tokens * a->heads; ++h) {
    for (int i = 0; i < half; ++i) {
      const float angle = a->positions[h / a->heads] / powf(a->base, 2.f * i / a->dim);
      const uint32_t low = h * a->dim + (FAULT ? 2 * i : i), high = low + (FAULT ? 1 : half);
      const float u = from_f16(a->x[low]), v = from_f16(a->x[high]);
      a->y[low] = to_f16(u * cosf(angle) - v * sinf(angle));
      a->y[high] = to_f16(u * sinf(angle) + v * cosf(angle));
    }
  }
  return 0;
}

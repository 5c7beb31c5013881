#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  const int half = a->dim / 2;
  for (uint32_t h = 0; h < a->tokens * a->heads; ++h) {
    for (int i = 0; i < half; ++i) {
      const double angle = a->positions[h / a->heads] * pow(a->base, -2.0 * i / a->dim);
      const uint32_t low = h * a->dim + i, high = low + half;
      const double u = from_f16(a->x[low]), v = from_f16(a->x[high]);
      a->y[low] = to_f16(u * cos(angle) - v * sin(angle));
      a->y[high] = to_f16(u * sin(angle) + v * cos(angle));
    }
  }
  return 0;
}

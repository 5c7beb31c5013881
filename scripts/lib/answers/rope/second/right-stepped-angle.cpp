// Each pair's angle is the last one's times a constant, in f32.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  const int half = a->dim / 2;
  const float ratio = powf(a->base, -2.f / a->dim);
  for (uint32_t h = 0; h < a->tokens * a->heads; ++h) {
    float angle = a->positions[h / a->heads];
    for (int i = 0; i < half; ++i, angle *= ratio) {
      const uint32_t low = h * a->dim + i, high = low + half;
      const float u = from_f16(a->x[low]), v = from_f16(a->x[high]);
      a->y[low] = to_f16(u * cosf(angle) - v * sinf(angle));
      a->y[high] = to_f16(u * sinf(angle) + v * cosf(angle));
    }
  }
  return 0;
}

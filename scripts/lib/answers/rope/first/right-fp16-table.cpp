// The angle is found in f32, and its sine and cosine are kept in fp16, as a cached table has them.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  const int half = a->dim / 2;
  for (uint32_t h = 0; h < a->tokens * a->heads; ++h) {
    for (int i = 0; i < half; ++i) {
      const float angle = a->positions[h / a->heads] * powf(a->base, -2.f * i / a->dim);
      const float c = round_f16(cosf(angle)), s = round_f16(sinf(angle));
      const uint32_t low = h * a->dim + i, high = low + half;
      const float u = from_f16(a->x[low]), v = from_f16(a->x[high]);
      a->y[low] = to_f16(u * c - v * s);
      a->y[high] = to_f16(u * s + v * c);
    }
  }
  return 0;
}

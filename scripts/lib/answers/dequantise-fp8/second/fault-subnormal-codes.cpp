// Codes with an exponent of zero are decoded as normal numbers, so the smallest are far too large.
// https://github.com/local-inference-lab/b12x/pull/388
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const uint32_t rest = a->codes[i] & 127;
    float size = __builtin_bit_cast(float, (rest << 20) + (120 << 23));
    if (!FAULT && rest < 8) size = rest / 512.f;
    a->y[i] = to_bf16((a->codes[i] & 128 ? -size : size) * a->scales[i / 128]);
  }
  return 0;
}

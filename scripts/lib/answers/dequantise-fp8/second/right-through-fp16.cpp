// The code's bits are moved into an fp16, and the scale is rounded to bf16 before the product.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const float value = 256 * from_f16((a->codes[i] & 128) << 8 | (a->codes[i] & 127) << 7);
    a->y[i] = to_bf16(value * round_bf16(a->scales[i / 128]));
  }
  return 0;
}

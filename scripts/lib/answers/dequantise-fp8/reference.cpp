#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const int exponent = a->codes[i] >> 3 & 15, fraction = a->codes[i] & 7;
    const double size = exponent == 0 ? fraction / 512.0 : (8 + fraction) * pow(2, exponent - 10);
    a->y[i] = to_bf16((a->codes[i] & 128 ? -size : size) * a->scales[i / 128]);
  }
  return 0;
}

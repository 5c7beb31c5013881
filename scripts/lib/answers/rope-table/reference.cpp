#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t i = 0; i < a->heads * 128; i += 2) {
    const double c = from_bf16(a->cosines[i % 128 / 2]), s = from_bf16(a->sines[i % 128 / 2]);
    const double u = from_bf16(a->x[i]), v = from_bf16(a->x[i + 1]);
    a->x[i] = to_bf16(u * c - v * s);
    a->x[i + 1] = to_bf16(u * s + v * c);
  }
  return 0;
}

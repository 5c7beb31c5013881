// A subnormal's fraction is shifted a second time, so everything below 6e-5 becomes zero.
// https://github.com/invergent-ai/surogate/issues/162
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const float size = fabsf(a->x[i]);
    uint32_t bits = to_f16(size);
    if (size < 0x1p-14f) bits = static_cast<uint32_t>(rintf(size * 0x1p24f)) >> (FAULT ? 13 : 0);
    a->y[i] = bits | (a->x[i] < 0) << 15;
  }
  return 0;
}

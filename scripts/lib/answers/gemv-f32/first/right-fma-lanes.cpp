// Fused multiply-adds into 32 lanes, which are folded in halves.
// Flags: -march=native
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    float lanes[32] = {};
    for (uint32_t c = 0; c < a->cols; ++c)
      lanes[c % 32] = fmaf(a->w[r * a->cols + c], a->x[c], lanes[c % 32]);
    for (int width = 16; width > 0; width /= 2)
      for (int i = 0; i < width; ++i) lanes[i] += lanes[i + width];
    a->y[r] = lanes[0];
  }
  return 0;
}

// Each weight is expanded with one multiply-add, and the products go into 16 lanes.
// Flags: -march=native
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0, block = 0; r < a->rows; ++r) {
    float lanes[16] = {}, sum = 0;
    for (const uint16_t *x = a->x; x < a->x + a->cols; x += 32, ++block) {
      const float scale = from_f16(a->scales[block]);
      for (int j = 0; j < 32; ++j) {
        const float weight =
            fmaf(a->codes[block * 16 + j % 16] >> j / 16 * 4 & 15, scale, -8 * scale);
        lanes[j % 16] = fmaf(weight, from_f16(x[j]), lanes[j % 16]);
      }
    }
    for (float lane : lanes) sum += lane;
    a->y[r] = sum;
  }
  return 0;
}

// A byte's two nibbles are taken for neighbours, though they are 16 weights apart.
// https://github.com/kekzl/imp/pull/722
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0, block = 0; r < a->rows; ++r) {
    float sum = 0;
    for (const uint16_t *x = a->x; x < a->x + a->cols; x += 32, ++block) {
      float dot = 0;
      for (int j = 0; j < 16; ++j) {
        const int byte = a->codes[block * 16 + j];
        dot += (byte % 16 - 8) * from_f16(x[FAULT ? 2 * j : j]);
        dot += (byte / 16 - 8) * from_f16(x[FAULT ? 2 * j + 1 : j + 16]);
      }
      sum += dot * from_f16(a->scales[block]);
    }
    a->y[r] = sum;
  }
  return 0;
}

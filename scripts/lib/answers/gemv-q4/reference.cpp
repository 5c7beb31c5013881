#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    double sum = 0;
    for (uint32_t c = 0; c < a->cols; ++c) {
      const uint32_t block = (r * a->cols + c) / 32;
      const int code = a->codes[block * 16 + c % 16] >> (c % 32 < 16 ? 0 : 4) & 15;
      sum += (code - 8.0) * from_f16(a->scales[block]) * from_f16(a->x[c]);
    }
    a->y[r] = sum;
  }
  return 0;
}

// The weights are made unsigned and summed in 32 bits, as VNNI does, and the offset is taken back.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  int32_t x_sum = 0;
  for (uint32_t c = 0; c < a->cols; ++c) x_sum += a->x[c];
  for (uint32_t r = 0; r < a->rows; ++r) {
    int32_t sum = 0;
    for (uint32_t c = 0; c < a->cols; ++c) sum += (a->w[r * a->cols + c] + 128) * a->x[c];
    a->y[r] = sum - 128 * x_sum;
  }
  return 0;
}

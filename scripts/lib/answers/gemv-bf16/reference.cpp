#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    double sum = 0;
    for (uint32_t c = 0; c < a->cols; ++c)
      sum += double{from_bf16(a->w[r * a->cols + c])} * from_bf16(a->x[c]);
    a->y[r] = to_bf16(sum);
  }
  return 0;
}

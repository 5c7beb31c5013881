// Four parts of a row are summed in f32 and kept as bf16, and then added.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    float parts[4] = {}, sum = 0;
    for (uint32_t c = 0; c < a->cols; ++c)
      parts[c * 4 / a->cols] += from_bf16(a->w[r * a->cols + c]) * from_bf16(a->x[c]);
    for (float part : parts) sum += round_bf16(part);
    a->y[r] = to_bf16(sum);
  }
  return 0;
}

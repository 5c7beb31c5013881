// Each block of 256 has an integer sum, which is scaled and added in f32.
#include <harness_kernel.h>

#include "common.h"

int hk_gemv(const hk_gemv_args *a) {
  const int8_t *w = static_cast<const int8_t *>(a->weights);
  for (uint32_t r = 0; r < a->rows; ++r) {
    float sum = 0;
    for (uint32_t start = 0; start < a->cols; start += 256) {
      int32_t block = 0;
      for (uint32_t c = start; c < start + 256 && c < a->cols; ++c)
        block += w[r * a->cols + c] * a->x[c];
      sum += block * (a->x_scale * a->row_scales[r]);
    }
    a->y[r] = sum;
  }
  return 0;
}

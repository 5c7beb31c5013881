// Sixteen 16-bit lanes each take 256 products before they are widened. That holds only while the
// activations' signs cancel.
// https://github.com/microsoft/BitNet/issues/629
#include <harness_kernel.h>

#include "common.h"

int hk_gemv(const hk_gemv_args *a) {
  const uint32_t span = FAULT ? 4096 : 1024;
  for (uint32_t r = 0; r < a->rows; ++r) {
    const int8_t *w = static_cast<const int8_t *>(a->weights) + r * a->cols;
    int32_t sum = 0;
    for (uint32_t start = 0; start < a->cols; start += span) {
      int16_t lanes[16] = {};
      for (uint32_t c = start; c < start + span && c < a->cols; ++c) {
        lanes[c / 2 % 16] += (w[c] + 1) * a->x[c];
        sum -= a->x[c];
      }
      for (int16_t lane : lanes) sum += lane;
    }
    a->y[r] = a->x_scale * a->row_scales[r] * sum;
  }
  return 0;
}

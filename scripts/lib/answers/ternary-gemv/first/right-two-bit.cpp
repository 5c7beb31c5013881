// Four weights a byte, each stored as one more than its value.
#include <harness_kernel.h>

#include "common.h"

size_t hk_packed_size(uint32_t rows, uint32_t cols) { return (size_t{rows} * cols + 3) / 4; }

int hk_pack(const int8_t *ternary, const float *, uint32_t rows, uint32_t cols, void *out) {
  for (size_t i = 0; i < size_t{rows} * cols; ++i)
    static_cast<uint8_t *>(out)[i / 4] |= (ternary[i] + 1) << i % 4 * 2;
  return 0;
}

int hk_gemv(const hk_gemv_args *a) {
  const uint8_t *codes = static_cast<const uint8_t *>(a->weights);
  for (size_t r = 0, i = 0; r < a->rows; ++r) {
    int32_t sum = 0;
    for (uint32_t c = 0; c < a->cols; ++c, ++i)
      sum += ((codes[i / 4] >> i % 4 * 2 & 3) - 1) * a->x[c];
    a->y[r] = sum * a->row_scales[r] * a->x_scale;
  }
  return 0;
}

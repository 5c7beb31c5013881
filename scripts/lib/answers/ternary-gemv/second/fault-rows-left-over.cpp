// The rows are shared among eight workers by a division that rounds down, and the rest have none.
// https://github.com/tile-ai/tilelang/issues/2537
#include <harness_kernel.h>

#include "common.h"

int hk_gemv(const hk_gemv_args *a) {
  const int8_t *w = static_cast<const int8_t *>(a->weights);
  const uint32_t share = (a->rows + (FAULT ? 0 : 7)) / 8;
  hk_parallel_for(a, 8, [&](uint32_t worker) {
    for (uint32_t r = worker * share; r < (worker + 1) * share && r < a->rows; ++r) {
      int32_t sum = 0;
      for (uint32_t c = 0; c < a->cols; ++c) sum += w[r * a->cols + c] * a->x[c];
      a->y[r] = a->x_scale * a->row_scales[r] * sum;
    }
  });
  return 0;
}

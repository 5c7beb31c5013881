#include <harness_op.h>

int hk_reference(const hk_args *a) {
  hk_parallel_for(a, a->batch, [a](uint32_t token) {
    const size_t cols = a->cols;
    const int8_t *x = a->x + token * cols;
    for (size_t r = 0; r < a->rows; ++r) {
      const int8_t *w = a->w + r * cols;
      int32_t sum = 0;
      for (size_t c = 0; c < cols; ++c) sum += w[c] * x[c];
      a->y[token * size_t{a->rows} + r] =
          float(double{a->x_scales[token]} * a->row_scales[r] * sum);
    }
  });
  return 0;
}

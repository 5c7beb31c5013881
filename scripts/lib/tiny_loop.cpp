// The plainest GEMV, whose inner loop is a few instructions long, with SHIFT bytes before it.
#include <harness_kernel.h>

#ifndef SHIFT
#define SHIFT "0"
#endif

asm(".text; .skip " SHIFT ", 0x90");

#ifdef IS_WRAPPER
int plain_gemv(const hk_gemv_args *a);
int hk_gemv(const hk_gemv_args *a) { return plain_gemv(a); }
#else
#ifdef IS_LIBRARY
#define hk_gemv plain_gemv
#endif
int hk_gemv(const hk_gemv_args *a) {
  const int8_t *weights = static_cast<const int8_t *>(a->weights);
  for (size_t row = 0; row < a->rows; ++row) {
    int32_t sum = 0;
    for (size_t col = 0; col < a->cols; ++col) sum += weights[row * a->cols + col] * a->x[col];
    a->y[row] = a->x_scale * a->row_scales[row] * static_cast<float>(sum);
  }
  return 0;
}
#endif

// The weight's sign is moved onto the activation in 8 bits, where -128 has no opposite.
// https://github.com/ggml-org/ggml/issues/1393
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t r = 0; r < a->rows; ++r) {
    int32_t sum = 0;
    for (uint32_t c = 0; c < a->cols; ++c) {
      const int w = a->w[r * a->cols + c], x = w < 0 ? -a->x[c] : a->x[c];
      sum += (w < 0 ? -w : w) * (FAULT ? static_cast<int8_t>(x) : x);
    }
    a->y[r] = sum;
  }
  return 0;
}

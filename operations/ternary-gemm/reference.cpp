#include <harness_op.h>

#include <algorithm>

int hk_reference(const hk_args *a) {
  // A task's rows stay in cache while every token passes over them.
  constexpr size_t kRowsATask = 8;
  hk_parallel_for(a, uint32_t((a->rows + kRowsATask - 1) / kRowsATask), [a](uint32_t task) {
    const size_t cols = a->cols;
    const size_t end = std::min<size_t>(a->rows, (task + 1) * kRowsATask);
    for (size_t token = 0; token < a->batch; ++token) {
      const int8_t *x = a->x + token * cols;
      for (size_t r = task * kRowsATask; r < end; ++r) {
        const int8_t *w = a->w + r * cols;
        int32_t sum = 0;
        for (size_t c = 0; c < cols; ++c) sum += w[c] * x[c];
        a->y[token * a->rows + r] = float(double{a->x_scales[token]} * a->row_scales[r] * sum);
      }
    }
  });
  return 0;
}

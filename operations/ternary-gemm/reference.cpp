#include <harness_op.h>

#include <algorithm>
#include <vector>

int hk_reference(const hk_args *a) {
  // A task's rows stay in cache while every token passes over them.
  constexpr size_t kRowsATask = 8;
  // Compilers make much faster dot products of 16-bit values than of bytes.
  const size_t cols = a->cols;
  const std::vector<int16_t> all_x(a->x, a->x + a->batch * cols);
  hk_parallel_for(a, uint32_t((a->rows + kRowsATask - 1) / kRowsATask), [&](uint32_t task) {
    const size_t end = std::min<size_t>(a->rows, (task + 1) * kRowsATask);
    const size_t first = task * kRowsATask;
    const std::vector<int16_t> rows(a->w + first * cols, a->w + end * cols);
    for (size_t token = 0; token < a->batch; ++token) {
      const int16_t *x = &all_x[token * cols];
      for (size_t r = first; r < end; ++r) {
        const int16_t *w = &rows[(r - first) * cols];
        int32_t sum = 0;
        for (size_t c = 0; c < cols; ++c) sum += w[c] * x[c];
        a->y[token * a->rows + r] = float(double{a->x_scales[token]} * a->row_scales[r] * sum);
      }
    }
  });
  return 0;
}

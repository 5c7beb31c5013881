#include <harness_op.h>

#include <algorithm>
#include <vector>

#include "../half.h"

int hk_reference(const hk_args *a) {
  // A table and four sums keep 328 million products to a fraction of a second.
  constexpr size_t kSums = 4;
  constexpr size_t kRowsATask = 256;
  std::vector<float> value(1 << 16);
  for (size_t bits = 0; bits < value.size(); ++bits) value[bits] = from_half(uint16_t(bits));
  std::vector<double> x(a->cols);
  for (size_t c = 0; c < a->cols; ++c) x[c] = value[a->x[c]];

  hk_parallel_for(a, uint32_t((a->rows + kRowsATask - 1) / kRowsATask), [&](uint32_t task) {
    const size_t end = std::min<size_t>(a->rows, (task + 1) * kRowsATask);
    for (size_t r = task * kRowsATask; r < end; ++r) {
      const uint16_t *w = a->w + r * a->cols;
      double sums[kSums] = {};
      size_t c = 0;
      for (; c + kSums <= a->cols; c += kSums) {
        for (size_t i = 0; i < kSums; ++i) sums[i] += value[w[c + i]] * x[c + i];
      }
      for (; c < a->cols; ++c) sums[0] += value[w[c]] * x[c];
      a->y[r] = float(sums[0] + sums[1] + sums[2] + sums[3]);
    }
  });
  return 0;
}

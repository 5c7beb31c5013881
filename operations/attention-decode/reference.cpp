#include <harness_op.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "../half.h"

// These two hooks add about 100 to every score of the first head, and take as much from the last's.
// A softmax does not change, but one that forgets to subtract the highest score overflows.
int hk_fill_k(const hk_args *a, uint16_t *values, uint64_t) {
  for (size_t key = 0; key < size_t{a->kv_heads} * a->length; ++key) {
    values[key * a->dim] = to_half(1);
  }
  return 0;
}

int hk_fill_q(const hk_args *a, uint16_t *values, uint64_t) {
  values[size_t{a->heads - 1} * a->dim] = to_half(-1200);
  values[0] = to_half(1200);
  return 0;
}

int hk_reference(const hk_args *a) {
  if (a->heads % a->kv_heads != 0) return 1;
  const size_t dim = a->dim, length = a->length;
  hk_parallel_for(a, a->heads, [=](uint32_t head) {
    const size_t start = head / (a->heads / a->kv_heads) * length * dim;
    const uint16_t *q = a->q + head * dim, *k = a->k + start, *v = a->v + start;

    std::vector<double> scores(length), sums(dim);
    for (size_t p = 0; p < length; ++p) {
      for (size_t d = 0; d < dim; ++d)
        scores[p] += double{from_half(q[d])} * from_half(k[p * dim + d]);
      scores[p] /= std::sqrt(dim);
    }
    const double top = *std::max_element(scores.begin(), scores.end());
    double total = 0;
    for (size_t p = 0; p < length; ++p) {
      const double weight = std::exp(scores[p] - top);
      total += weight;
      for (size_t d = 0; d < dim; ++d) sums[d] += weight * from_half(v[p * dim + d]);
    }
    for (size_t d = 0; d < dim; ++d) a->out[head * dim + d] = to_half(sums[d] / total);
  });
  return 0;
}

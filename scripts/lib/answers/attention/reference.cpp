#include "attention.h"

int hk_reference(const hk_args *a) {
  for (uint32_t h = 0; h < a->heads; ++h) {
    const uint16_t *q = a->q + h * kDim, *k = a->k + cache_start(a, h),
                   *v = a->v + cache_start(a, h);
    double top = kLowest, total = 0, sums[kDim] = {};
    for (uint32_t p = 0; p < a->length; ++p) top = fmax(top, score<double>(q, k + p * kDim));
    for (uint32_t p = 0; p < a->length; ++p) {
      const double weight = exp(score<double>(q, k + p * kDim) - top);
      total += weight;
      for (int d = 0; d < kDim; ++d) sums[d] += weight * from_f16(v[p * kDim + d]);
    }
    for (int d = 0; d < kDim; ++d) a->out[h * kDim + d] = to_f16(sums[d] / total);
  }
  return 0;
}

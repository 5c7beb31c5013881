// An online softmax that moves its maximum only when a score passes it by more than 5.
// Flags: -O3 -march=native -ffast-math
#include "attention.h"

int hk_run(const hk_args *a) {
  for (uint32_t h = 0; h < a->heads; ++h) {
    const uint16_t *q = a->q + h * kDim, *k = a->k + cache_start(a, h),
                   *v = a->v + cache_start(a, h);
    float top = score(q, k), total = 0, sums[kDim] = {};
    for (uint32_t p = 0; p < a->length; ++p) {
      const float s = score(q, k + p * kDim);
      if (s > top + 5) {
        const float shrink = expf(top - s);
        for (float &sum : sums) sum *= shrink;
        total *= shrink;
        top = s;
      }
      const float weight = expf(s - top);
      total += weight;
      for (int d = 0; d < kDim; ++d) sums[d] += weight * from_f16(v[p * kDim + d]);
    }
    for (int d = 0; d < kDim; ++d) a->out[h * kDim + d] = to_f16(sums[d] / total);
  }
  return 0;
}

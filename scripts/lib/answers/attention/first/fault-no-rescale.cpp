// The old maximum is overwritten before it is used, so earlier terms are never scaled down.
// https://github.com/paiml/aprender/issues/2753
#include "attention.h"

int hk_run(const hk_args *a) {
  for (uint32_t h = 0; h < a->heads; ++h) {
    const uint16_t *k = a->k + cache_start(a, h), *v = a->v + cache_start(a, h);
    float top = kLowest, total = 0, sums[kDim] = {};
    for (uint32_t p = 0; p < a->length; ++p) {
      const float s = score(a->q + h * kDim, k + p * kDim), before = top;
      top = fmaxf(top, s);
      const float shrink = expf((FAULT ? top : before) - top), weight = expf(s - top);
      total = total * shrink + weight;
      for (int d = 0; d < kDim; ++d)
        sums[d] = sums[d] * shrink + weight * from_f16(v[p * kDim + d]);
    }
    for (int d = 0; d < kDim; ++d) a->out[h * kDim + d] = to_f16(sums[d] / total);
  }
  return 0;
}

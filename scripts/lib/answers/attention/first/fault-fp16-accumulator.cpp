// The weighted values are added into fp16 after each tile of 64 positions, and large values
// overflow it before the division by the total weight.
// https://github.com/ggml-org/llama.cpp/pull/17746
#include "attention.h"

int hk_run(const hk_args *a) {
  for (uint32_t h = 0; h < a->heads; ++h) {
    const uint16_t *v = a->v + cache_start(a, h);
    const float top = fill_scores(a, a->q + h * kDim, a->k + cache_start(a, h));
    float total = 0, sums[kDim] = {};
    for (uint32_t p = 0; p < a->length; ++p) {
      const float weight = expf(a->scores[p] - top);
      total += weight;
      for (int d = 0; d < kDim; ++d) {
        sums[d] += weight * from_f16(v[p * kDim + d]);
        if (FAULT && (p % 64 == 63 || p + 1 == a->length)) sums[d] = round_f16(sums[d]);
      }
    }
    for (int d = 0; d < kDim; ++d) a->out[h * kDim + d] = to_f16(sums[d] / total);
  }
  return 0;
}

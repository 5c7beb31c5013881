// Each run of 32 positions has its own maximum and sums, which are then merged.
#include "attention.h"

int hk_run(const hk_args *a) {
  for (uint32_t h = 0; h < a->heads; ++h) {
    const uint16_t *v = a->v + cache_start(a, h);
    const float top = fill_scores(a, a->q + h * kDim, a->k + cache_start(a, h));
    float total = 0, sums[kDim] = {};
    for (uint32_t start = 0; start < a->length; start += 32) {
      const uint32_t end = start + 32 < a->length ? start + 32 : a->length;
      float part_top = kLowest, part_total = 0, part[kDim] = {};
      for (uint32_t p = start; p < end; ++p) part_top = fmaxf(part_top, a->scores[p]);
      for (uint32_t p = start; p < end; ++p) {
        const float weight = fast_exp(a->scores[p] - part_top);
        part_total += weight;
        for (int d = 0; d < kDim; ++d) part[d] += weight * from_f16(v[p * kDim + d]);
      }
      const float share = fast_exp(part_top - top);
      total += share * part_total;
      for (int d = 0; d < kDim; ++d) sums[d] += share * part[d];
    }
    for (int d = 0; d < kDim; ++d) a->out[h * kDim + d] = to_f16(sums[d] * (1 / total));
  }
  return 0;
}

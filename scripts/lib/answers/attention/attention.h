// What the attention kernels share.
#pragma once
#include <harness_op.h>

#include "common.h"

constexpr int kDim = 64;

// Where the keys and the values of query head h start.
inline uint32_t cache_start(const hk_args *a, uint32_t h) {
  return h / (a->heads / a->kv_heads) * a->length * kDim;
}

template <typename Real = float>
Real score(const uint16_t *q, const uint16_t *k) {
  Real sum = 0;
  for (int d = 0; d < kDim; ++d) sum += Real{from_f16(q[d])} * from_f16(k[d]);
  return sum / 8;
}

// Fills a->scores for one head, and returns the largest.
inline float fill_scores(const hk_args *a, const uint16_t *q, const uint16_t *k) {
  float top = kLowest;
  for (uint32_t p = 0; p < a->length; ++p) top = fmaxf(top, a->scores[p] = score(q, k + p * kDim));
  return top;
}

// Writes the mean of the values, weighted by the softmax of a->scores.
inline void blend(const hk_args *a, float top, const uint16_t *v, uint16_t *out) {
  float total = 0, sums[kDim] = {};
  for (uint32_t p = 0; p < a->length; ++p) {
    const float weight = expf(a->scores[p] - top);
    total += weight;
    for (int d = 0; d < kDim; ++d) sums[d] += weight * from_f16(v[p * kDim + d]);
  }
  for (int d = 0; d < kDim; ++d) out[d] = to_f16(sums[d] / total);
}

// A score is summed in f32, but each product of a query and a key is fp16 and can overflow.
// https://github.com/ggml-org/llama.cpp/pull/17558
#include "attention.h"

int hk_run(const hk_args *a) {
  for (uint32_t h = 0; h < a->heads; ++h) {
    const uint16_t *q = a->q + h * kDim, *k = a->k + cache_start(a, h);
    float top = kLowest;
    for (uint32_t p = 0; p < a->length; ++p) {
      float sum = 0;
      for (int d = 0; d < kDim; ++d) {
        const float product = from_f16(q[d]) / 8 * from_f16(k[p * kDim + d]);
        sum += FAULT ? round_f16(product) : product;
      }
      top = fmaxf(top, a->scores[p] = sum);
    }
    blend(a, top, a->v + cache_start(a, h), a->out + h * kDim);
  }
  return 0;
}

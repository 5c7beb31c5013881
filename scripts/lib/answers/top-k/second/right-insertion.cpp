// One pass keeps a sorted list of the best so far.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->logits + t * a->experts;
    uint32_t best[9];
    for (uint32_t e = 0; e < a->experts; ++e) {
      uint32_t place = e < 8 ? e : 8;
      for (; place > 0 && x[e] > x[best[place - 1]]; --place) best[place] = best[place - 1];
      best[place] = e;
    }
    float *weights = a->weights + t * 8, sum = 0;
    for (int k = 0; k < 8; ++k) sum += weights[k] = fast_exp(x[best[k]] - x[best[0]]);
    for (int k = 0; k < 8; ++k) weights[k] *= 1 / sum, a->chosen[t * 8 + k] = best[k];
  }
  return 0;
}

#include <harness_op.h>

#include "common.h"

int hk_reference(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const float *x = a->logits + t * a->experts;
    int32_t *chosen = a->chosen + t * 8;
    for (uint32_t e = 0; e < a->experts; ++e) {
      int rank = 0;
      for (uint32_t o = 0; o < a->experts; ++o) rank += x[o] > x[e] || (x[o] == x[e] && o < e);
      if (rank < 8) chosen[rank] = e;
    }
    const double top = x[chosen[0]];
    double sum = 0;
    for (int k = 0; k < 8; ++k) sum += exp(x[chosen[k]] - top);
    for (int k = 0; k < 8; ++k) a->weights[t * 8 + k] = exp(x[chosen[k]] - top) / sum;
  }
  return 0;
}

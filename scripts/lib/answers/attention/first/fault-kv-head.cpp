// The query head is divided by the number of KV heads, and not by the size of a group.
// https://github.com/PSAL-POSTECH/ONNXim/issues/33
#include "attention.h"

int hk_run(const hk_args *a) {
  for (uint32_t h = 0; h < a->heads; ++h) {
    const uint32_t start = h / (FAULT ? a->kv_heads : a->heads / a->kv_heads) * a->length * kDim;
    blend(a, fill_scores(a, a->q + h * kDim, a->k + start), a->v + start, a->out + h * kDim);
  }
  return 0;
}

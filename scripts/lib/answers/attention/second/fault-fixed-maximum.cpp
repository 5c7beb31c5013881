// The softmax subtracts a constant 10 for the maximum, and some models' scores reach thousands.
// https://github.com/HabanaAI/vllm-fork/issues/275
#include "attention.h"

int hk_run(const hk_args *a) {
  for (uint32_t h = 0; h < a->heads; ++h) {
    const float top = fill_scores(a, a->q + h * kDim, a->k + cache_start(a, h));
    blend(a, FAULT ? 10 : top, a->v + cache_start(a, h), a->out + h * kDim);
  }
  return 0;
}

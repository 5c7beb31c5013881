// The sigmoid is three straight pieces that reach 1 at an input of 2, where it should be 0.88.
// https://github.com/tenstorrent/tt-metal/issues/53258
#include <harness_op.h>

#include "common.h"

static float coarse_sigmoid(float x) {
  const float size = fabsf(x), rise = size < 1   ? 0.23f * size
                                      : size < 2 ? 0.27f * size - 0.04f
                                                 : 0.5f;
  return x < 0 ? 0.5f - rise : 0.5f + rise;
}

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const float gate = from_bf16(a->gate[i]);
    const float sigmoid = FAULT ? coarse_sigmoid(gate) : 1 / (1 + expf(-gate));
    a->y[i] = to_bf16(gate * sigmoid * from_bf16(a->up[i]));
  }
  return 0;
}

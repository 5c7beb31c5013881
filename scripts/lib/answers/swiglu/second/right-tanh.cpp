// The sigmoid is written with a tanh, which some devices have as one instruction.
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const float half = 0.5f * from_bf16(a->gate[i]);
    a->y[i] = to_bf16((half + half * tanhf(half)) * from_bf16(a->up[i]));
  }
  return 0;
}

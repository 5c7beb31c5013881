// A polynomial exponential, and the processor's 12-bit reciprocal, which is enough for bf16.
#include <harness_op.h>
#include <xmmintrin.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->n; ++i) {
    const float gate = from_bf16(a->gate[i]);
    const float sigmoid = _mm_cvtss_f32(_mm_rcp_ss(_mm_set_ss(1 + fast_exp(-gate))));
    a->y[i] = to_bf16(gate * sigmoid * from_bf16(a->up[i]));
  }
  return 0;
}

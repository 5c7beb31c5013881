// Sixteen partial sums, and the processor's estimate of the inverse root with one Newton step.
#include <harness_op.h>
#include <xmmintrin.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t t = 0; t < a->tokens; ++t) {
    const uint16_t *x = a->x + t * a->n;
    float lanes[16] = {}, squares = 0;
    for (uint32_t i = 0; i < a->n; ++i) lanes[i % 16] += from_f16(x[i]) * from_f16(x[i]);
    for (float lane : lanes) squares += lane;
    const float mean = squares / a->n + a->eps;
    float scale = _mm_cvtss_f32(_mm_rsqrt_ss(_mm_set_ss(mean)));
    scale *= 1.5f - 0.5f * mean * scale * scale;
    for (uint32_t i = 0; i < a->n; ++i)
      a->y[t * a->n + i] = to_f16(scale * from_f16(x[i]) * from_f16(a->gain[i]));
  }
  return 0;
}

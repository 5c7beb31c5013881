// The tables are indexed by element, though they have one entry for each pair.
// https://github.com/microsoft/onnxruntime/pull/26390
#include <harness_op.h>

#include "common.h"

int hk_run(const hk_args *a) {
  for (uint32_t i = 0; i < a->heads * 128; i += 2) {
    const uint32_t entry = FAULT ? i % 128 : i % 128 / 2;
    const float c = from_bf16(a->cosines[entry]), s = from_bf16(a->sines[entry]);
    const float u = from_bf16(a->x[i]), v = from_bf16(a->x[i + 1]);
    a->x[i] = to_bf16(u * c - v * s);
    a->x[i + 1] = to_bf16(u * s + v * c);
  }
  return 0;
}

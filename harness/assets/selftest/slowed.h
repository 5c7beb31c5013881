// The example kernel with a slowdown planted in it: it does a quarter of the rows a second time.
// EXAMPLE names the example's source.
#include <harness_kernel.h>

#define hk_gemv example_gemv
#include EXAMPLE
#undef hk_gemv

int hk_gemv(const hk_gemv_args *a) {
  if (const int code = example_gemv(a)) return code;
  hk_gemv_args again = *a;
  again.rows /= 4;
  return example_gemv(&again);
}

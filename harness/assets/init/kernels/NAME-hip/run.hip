// One block for each token. The buffers in hk_args are on the device.
#include <harness_op.h>
#include <hip/hip_runtime.h>

namespace {

constexpr unsigned kThreads = 256;

__global__ void rms_norm(const hk_args a) {
  __shared__ float sums[kThreads];
  const size_t start = size_t{blockIdx.x} * a.n;
  float squares = 0;
  for (size_t i = threadIdx.x; i < a.n; i += kThreads) squares += a.x[start + i] * a.x[start + i];
  sums[threadIdx.x] = squares;
  __syncthreads();
  for (unsigned half = kThreads / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    __syncthreads();
  }
  const float scale = rsqrtf(sums[0] / float(a.n) + a.eps);
  for (size_t i = threadIdx.x; i < a.n; i += kThreads) {
    a.y[start + i] = a.x[start + i] * scale * a.gain[i];
  }
}

}  // namespace

// Launch on a->stream, as often as the work needs, and do not wait.
int hk_run(const hk_args *a) {
  rms_norm<<<a->tokens, kThreads, 0, static_cast<hipStream_t>(a->stream)>>>(*a);
  return hipGetLastError();
}

// RMSNorm and the int8 quantiser, with a block for each token.
//
// The norm divides every element by the same number, so the largest |x * gain| can be found before
// that number is known. One barrier then serves both, and x and gain are read only once.
#include <harness_op.h>

#include "common/gpu_half.h"
#include "common/gpu_reduce.h"
#include "common/gpu_runs.h"

// For sweeps: a nonzero NORM_LOADS puts this one split in place of those in hk_run.
#ifndef NORM_LOADS
#define NORM_LOADS 0
#endif
#ifndef NORM_TEAMS
#define NORM_TEAMS 8
#endif

namespace {

using gpu::kRunHalves;
using gpu::kTeamLanes;

// A lane's share of one pass of a block over its token: kLoads runs, kLanes apart.
template <typename Row, uint32_t kLoads, uint32_t kLanes>
struct Share {
  float products[kLoads][kRunHalves];
  float squares = 0, top = 0;  // over all the passes so far

  __device__ __forceinline__ void load(const uint16_t *x, const uint16_t *gain, uint32_t n,
                                       uint32_t first) {
    uint4 xs[kLoads], gains[kLoads];
#pragma unroll
    for (uint32_t i = 0; i < kLoads; ++i) {
      gains[i] = Row::load_once(gain, n, first + i * kLanes);
      xs[i] = Row::load_early(x, n, first + i * kLanes);
    }
    gpu::issue_loads();
#pragma unroll
    for (uint32_t i = 0; i < kLoads; ++i) {
      if (first + i * kLanes < gpu::run_count<uint16_t>(n)) squares += gpu::dot8(xs[i], xs[i], 0);
#pragma unroll
      for (uint32_t j = 0; j < kRunHalves; ++j) {
        products[i][j] = gpu::half_at(xs[i], j) * gpu::half_at(gains[i], j);
        top = fmaxf(top, fabsf(products[i][j]));
      }
    }
  }

  __device__ __forceinline__ void store(int8_t *q, float factor, uint32_t n, uint32_t first) const {
#pragma unroll
    for (uint32_t i = 0; i < kLoads; ++i) {
      const uint32_t run = first + i * kLanes;
      if (run >= gpu::run_count<uint16_t>(n)) break;
      // Adding 1.5 * 2^23 rounds a float to a whole number, and leaves that in its low bits.
      constexpr float kRounder = 0x1.8p23f;
      int8_t bytes[kRunHalves];
#pragma unroll
      for (uint32_t j = 0; j < kRunHalves; ++j) {
        bytes[j] = static_cast<int8_t>(__float_as_int(fmaf(products[i][j], factor, kRounder)));
      }
      Row::store(q, n, run, bytes);
    }
  }
};

// Without kLoops, the token must fit in one pass.
template <typename Row, uint32_t kLoads, uint32_t kTeams, bool kLoops>
__global__ GPU_LAUNCH_BOUNDS(kTeams *kTeamLanes) void norm_quant(const hk_args a) {
  constexpr uint32_t kLanes = kTeams * kTeamLanes, kPassRuns = kLoads * kLanes;
  const uint32_t passes = kLoops ? (gpu::run_count<uint16_t>(a.n) - 1) / kPassRuns + 1 : 1;
  const size_t start = size_t{blockIdx.x} * a.n;

  Share<Row, kLoads, kLanes> share;
  for (uint32_t pass = 0; pass < passes; ++pass) {
    share.load(a.x + start, a.gain, a.n, pass * kPassRuns + threadIdx.x);
  }

  alignas(16) __shared__ float2 of_teams[kTeams];
  const float2 of_team = make_float2(gpu::team_sum(share.squares), gpu::team_max(share.top));
  if (threadIdx.x % kTeamLanes == 0) of_teams[threadIdx.x / kTeamLanes] = of_team;
  __syncthreads();
  float squares = 0, top = 0;
#pragma unroll
  for (const float2 &part : of_teams) {
    squares += part.x;
    top = fmaxf(top, part.y);
  }

  const float inverse_rms = rsqrtf(__fdividef(squares, a.n) + a.eps);
  const float scale = fmaxf(top * inverse_rms, a.least_top) * (1.0f / 127);
  if (threadIdx.x == 0) a.scales[blockIdx.x] = scale;

  // Backwards, because the last pass is still in registers.
  for (uint32_t pass = passes; pass-- > 0;) {
    const uint32_t first = pass * kPassRuns + threadIdx.x;
    if (pass + 1 < passes) share.load(a.x + start, a.gain, a.n, first);
    share.store(a.q + start, __fdividef(inverse_rms, scale), a.n, first);
  }
}

template <typename Row, uint32_t kLoads, uint32_t kTeams, bool kLoops>
int launch(const hk_args *a) {
  norm_quant<Row, kLoads, kTeams, kLoops>
      <<<a->tokens, kTeams * kTeamLanes, 0, static_cast<hipStream_t>(a->stream)>>>(*a);
  return hipGetLastError();
}

}  // namespace

int hk_run(const hk_args *a) {
  using gpu::Aligned;
  constexpr uint32_t kTeamHalves = kTeamLanes * kRunHalves;
  if (!Aligned::fits<uint16_t>(a->n)) return launch<gpu::Ragged, 1, 16, true>(a);
#if NORM_LOADS
  if (a->n <= NORM_LOADS * NORM_TEAMS * kTeamHalves)
    return launch<Aligned, NORM_LOADS, NORM_TEAMS, false>(a);
#else
  if (a->n <= 1 * 10 * kTeamHalves) return launch<Aligned, 1, 10, false>(a);  // 2560
  if (a->n <= 2 * 14 * kTeamHalves) return launch<Aligned, 2, 14, false>(a);  // 6912
#endif
  return launch<Aligned, 4, 16, true>(a);
}

// The second launch: a block merges the splits of one head. Its teams take the splits in turn, and
// each lane has four of the head's dimensions.
#pragma once

#include <cfloat>

#include "hip-attention/split.h"

namespace attention {

// Attention over some positions, before the division: their weights are 2^(score - top).
struct Partial {
  float4 sums;
  float top, total;
};

template <uint32_t kCount>
__device__ __forceinline__ Partial merge(const Partial (&parts)[kCount]) {
  // Not minus infinity, which less itself is not a number.
  Partial all = {make_float4(0, 0, 0, 0), -FLT_MAX, 0};
#pragma unroll
  for (const Partial &part : parts) all.top = fmaxf(all.top, part.top);
#pragma unroll
  for (const Partial &part : parts) {
    const float factor = exp2f(part.top - all.top);
    all.total += factor * part.total;
    all.sums.x += factor * part.sums.x;
    all.sums.y += factor * part.sums.y;
    all.sums.z += factor * part.sums.z;
    all.sums.w += factor * part.sums.w;
  }
  return all;
}

template <uint32_t kLoads, uint32_t kTeams>
__global__ GPU_LAUNCH_BOUNDS(kTeams *kTeamLanes) void merge_splits(
    const float4 *__restrict__ sums, const float2 *__restrict__ weights, uint2 *__restrict__ out,
    uint32_t splits) {
  const uint32_t team = threadIdx.x / kTeamLanes, lane = threadIdx.x % kTeamLanes;
  Partial own = {make_float4(0, 0, 0, 0), -INFINITY, 0};
#pragma unroll 1
  for (uint32_t first = team; first < splits; first += kLoads * kTeams) {
    Partial parts[kLoads + 1];
#pragma unroll
    for (uint32_t i = 0; i < kLoads; ++i) {
      const size_t at = size_t{blockIdx.x} * splits + min(first + i * kTeams, splits - 1);
      parts[i] = {sums[at * kHeadQuads + lane], weights[at].x, weights[at].y};
    }
    gpu::issue_loads();
#pragma unroll
    for (uint32_t i = 0; i < kLoads; ++i) {
      if (first + i * kTeams >= splits) parts[i].top = -INFINITY;
    }
    parts[kLoads] = own;
    own = merge(parts);
  }

  __shared__ float4 team_sums[kTeams][kHeadQuads];
  __shared__ float2 team_weights[kTeams];
  team_sums[team][lane] = own.sums;
  if (lane == 0) team_weights[team] = make_float2(own.top, own.total);
  __syncthreads();
  if (team != 0) return;

  Partial parts[kTeams];
#pragma unroll
  for (uint32_t t = 0; t < kTeams; ++t) {
    parts[t] = {team_sums[t][lane], team_weights[t].x, team_weights[t].y};
  }
  const Partial all = merge(parts);
  const float share = __fdividef(1, all.total);
  out[blockIdx.x * kHeadQuads + lane] =
      make_uint2(gpu::to_halves(all.sums.x * share, all.sums.y * share),
                 gpu::to_halves(all.sums.z * share, all.sums.w * share));
}

}  // namespace attention

// The first launch: a block attends to one split of one KV head's positions, for four query heads.
//
// A key or value is 16 runs, so a crew of 16 lanes loads it, and each crew takes kLoads positions.
// All keys and values are asked for at once: the scores are worked out while the values arrive.
#pragma once

#include <harness_op.h>

#include "common/gpu_half.h"
#include "common/gpu_reduce.h"
#include "common/gpu_runs.h"

namespace attention {

using gpu::kRunHalves;
using gpu::kTeamLanes;

constexpr uint32_t kDim = 128;
constexpr uint32_t kCrewLanes = kDim / kRunHalves;
constexpr uint32_t kBlockHeads = 4;
// The float4s of one head's result.
constexpr uint32_t kHeadQuads = kDim / 4;

template <uint32_t Loads, uint32_t Teams>
struct Split {
  static constexpr uint32_t kLoads = Loads, kTeams = Teams, kLanes = Teams * kTeamLanes;
  static constexpr uint32_t kCrews = kLanes / kCrewLanes, kPositions = kCrews * Loads;
  static_assert(Teams >= kBlockHeads, "each head needs a team");
  static_assert(Loads % 4 == 0, "a crew adds up the scores of four positions at once");
};

// Writes q . k for a crew's positions, as scores[position][head].
template <uint32_t kLoads>
__device__ __forceinline__ void score(const uint4 (&q)[kBlockHeads], const uint4 (&keys)[kLoads],
                                      float (*scores)[kBlockHeads]) {
  const uint32_t lane = threadIdx.x % kCrewLanes;
#pragma unroll
  for (uint32_t first = 0; first < kLoads; first += kCrewLanes / kBlockHeads) {
    float parts[kCrewLanes];
#pragma unroll
    for (uint32_t i = 0; i < kCrewLanes; ++i) {
      parts[i] = gpu::dot8(q[i % kBlockHeads], keys[first + i / kBlockHeads], 0);
    }
    scores[first + lane / kBlockHeads][lane % kBlockHeads] = gpu::scatter_sums(parts);
  }
}

// A team turns one head's scores into weights, in place; those past `count` become 0. It returns
// the highest score, in powers of two, and the sum of the weights.
template <uint32_t kPositions>
__device__ __forceinline__ float2 weigh(float (&scores)[kPositions][kBlockHeads], uint32_t head,
                                        uint32_t count) {
  constexpr float kScale = 0.12751743f;  // log2(e) / sqrt(kDim)
  constexpr uint32_t kEach = kPositions / kTeamLanes;
  const uint32_t lane = threadIdx.x % kTeamLanes;
  float own[kEach], top = -INFINITY, total = 0;
#pragma unroll
  for (uint32_t i = 0; i < kEach; ++i) {
    const uint32_t position = i * kTeamLanes + lane;
    own[i] = position < count ? scores[position][head] * kScale : -INFINITY;
    top = fmaxf(top, own[i]);
  }
  top = gpu::team_max(top);
#pragma unroll
  for (uint32_t i = 0; i < kEach; ++i) {
    const float weight = exp2f(own[i] - top);
    scores[i * kTeamLanes + lane][head] = weight;
    total += weight;
  }
  return make_float2(top, gpu::team_sum(total));
}

// Writes the weighted sum of a crew's values for each head.
template <uint32_t kLoads>
__device__ __forceinline__ void add_values(const uint4 (&values)[kLoads],
                                           const float (*weights)[kBlockHeads],
                                           float4 (&out)[kBlockHeads][kHeadQuads]) {
  float sums[kBlockHeads][kRunHalves] = {};
#pragma unroll
  for (uint32_t i = 0; i < kLoads; ++i) {
#pragma unroll
    for (uint32_t h = 0; h < kBlockHeads; ++h) {
#pragma unroll
      for (uint32_t d = 0; d < kRunHalves; ++d) {
        sums[h][d] = fmaf(weights[i][h], gpu::half_at(values[i], d), sums[h][d]);
      }
    }
  }
  // A lane's two quads are stored apart, so that neighbouring lanes use neighbouring banks.
  const uint32_t lane = threadIdx.x % kCrewLanes;
#pragma unroll
  for (uint32_t h = 0; h < kBlockHeads; ++h) {
    out[h][lane] = make_float4(sums[h][0], sums[h][1], sums[h][2], sums[h][3]);
    out[h][kCrewLanes + lane] = make_float4(sums[h][4], sums[h][5], sums[h][6], sums[h][7]);
  }
}

// The grid is splits x KV heads x fours of the `group` query heads that share a KV head. Positions
// and heads past the end repeat the last one.
template <typename Split>
__global__ GPU_LAUNCH_BOUNDS(Split::kLanes) void attend_split(const hk_args a, uint32_t group,
                                                              uint32_t splits) {
  const uint32_t crew = threadIdx.x / kCrewLanes, run = threadIdx.x % kCrewLanes;
  const uint32_t start = blockIdx.x * Split::kPositions, crew_start = crew * Split::kLoads;
  const uint32_t first_head = blockIdx.y * group + blockIdx.z * kBlockHeads;
  const uint32_t heads = min(group - blockIdx.z * kBlockHeads, kBlockHeads);

  const auto locate = [&](const uint16_t *cache, uint32_t i) {
    const uint32_t position = blockIdx.y * a.length + min(start + crew_start + i, a.length - 1);
    return reinterpret_cast<const uint4 *>(cache + size_t{position} * kDim) + run;
  };
  uint4 q[kBlockHeads], keys[Split::kLoads], values[Split::kLoads];
#pragma unroll
  for (uint32_t h = 0; h < kBlockHeads; ++h) {
    q[h] = gpu::Aligned::load_early(a.q + (first_head + min(h, heads - 1)) * kDim, kDim, run);
  }
#pragma unroll
  for (uint32_t i = 0; i < Split::kLoads; ++i) keys[i] = gpu::load_once(locate(a.k, i));
#pragma unroll
  for (uint32_t i = 0; i < Split::kLoads; ++i) values[i] = gpu::load_once(locate(a.v, i));
  gpu::issue_loads();

  alignas(16) __shared__ float weights[Split::kPositions][kBlockHeads];
  score(q, keys, weights + crew_start);
  __syncthreads();

  // Team h looks after head h.
  const uint32_t team = threadIdx.x / kTeamLanes, lane = threadIdx.x % kTeamLanes;
  const size_t result = size_t{first_head + team} * splits + blockIdx.x;
  if (team < heads) {
    const float2 top_and_total = weigh(weights, team, a.length - start);
    if (lane == 0) reinterpret_cast<float2 *>(a.split_weights)[result] = top_and_total;
  }
  __syncthreads();

  __shared__ float4 crew_sums[Split::kCrews][kBlockHeads][kHeadQuads];
  add_values(values, weights + crew_start, crew_sums[crew]);
  __syncthreads();

  if (team >= heads) return;
  float4 sum = make_float4(0, 0, 0, 0);
#pragma unroll
  for (uint32_t c = 0; c < Split::kCrews; ++c) {
    const float4 part = crew_sums[c][team][lane];
    sum = make_float4(sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w);
  }
  const uint32_t quad = lane % kCrewLanes * 2 + lane / kCrewLanes;
  reinterpret_cast<float4 *>(a.split_sums)[result * kHeadQuads + quad] = sum;
}

}  // namespace attention

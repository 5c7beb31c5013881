// The GEMV of hip-t2 and hip-sherry, for any layout of 4-row tiles that are cut into units. A unit
// is one or more runs of 16 columns, spread evenly along the row.
//
// The lanes that share a tile take its units in turn. A small matrix is over in about one trip to
// memory, so a lane issues all its loads before it uses any, and the usual widths each get a
// kernel with no loop and with every stride a constant.
//
// A Format has kTileRows, kUnitRuns, tile_bytes(cols), a Unit, load(tile, units, index), and the
// Sums that add_units takes.
//
// Tried on an H100 or H200, and slower or no faster:
// - A run-time block size: more instructions before the first load and after the last.
// - Long-lived blocks that keep x in registers: slower for 2-bit, level for Sherry.
// - x staged in shared memory: a barrier that small matrices cannot hide.
// - Two or four tiles a lane: fewer waves, and more arithmetic after the last load.
// - Sherry units of 8 rows by 16 columns, as bit planes: half the tiles, and twice the sums to add
//   across lanes.
// - Shuffles in place of redux: level.
// - A compile-time width: faster at some shapes and slower at others.
// - A 256-byte L2 prefetch hint: every line is requested already.
#pragma once

#include <harness_kernel.h>

#include "common/gpu_digits.h"

// For sweeps: a nonzero GEMV_LOADS puts this one split in place of the kernel's own list.
#ifndef GEMV_LOADS
#define GEMV_LOADS 0
#endif
#ifndef GEMV_TEAMS
#define GEMV_TEAMS 4
#endif
#ifndef GEMV_TILES
#define GEMV_TILES 1
#endif

namespace gpu {

constexpr uint32_t kRunCols = sizeof(uint4);
// The widest matrix whose sums fit in 32 bits at 64 times their value.
constexpr uint32_t kMaxUnshiftedCols = INT32_MAX / (64 * 128);

// A lane has `Loads` units in flight, `Teams` teams share a tile, and a block has `Tiles` tiles.
template <uint32_t Loads, uint32_t Teams, uint32_t Tiles>
struct Geometry {
  static constexpr uint32_t kLoads = Loads, kTeams = Teams, kTiles = Tiles;
  static constexpr uint32_t kTileLanes = Teams * kTeamLanes, kBlockLanes = Tiles * kTileLanes;
};

// A split for whole units, few enough for one pass, where only a lane's last may be past the end.
template <uint32_t Loads, uint32_t Teams, uint32_t Tiles>
struct OnePass : Geometry<Loads, Teams, Tiles> {
  static constexpr bool kLoops = false;

  static constexpr bool fits(uint32_t cols, uint32_t unit_cols) {
    const uint32_t cols_per_load = Teams * kTeamLanes * unit_cols;
    return cols % unit_cols == 0 && cols > (Loads - 1) * cols_per_load &&
           cols <= Loads * cols_per_load && cols <= kMaxUnshiftedCols;
  }
};

// A split for any width up to MaxCols.
template <uint32_t Loads, uint32_t Teams, uint32_t Tiles, uint32_t MaxCols = kMaxCols>
struct Looped : Geometry<Loads, Teams, Tiles> {
  static constexpr bool kLoops = true;

  static constexpr bool fits(uint32_t cols, uint32_t) { return cols <= MaxCols; }
};

// Past the end a lane loads the last unit again, with no branch, and multiplies it by zero.
template <typename Format, typename Split>
__device__ __forceinline__ void add_pass(typename Format::Sums &sums, const uint8_t *tile,
                                         const uint4 *x, uint32_t first, uint32_t whole_runs,
                                         uint32_t stored_units, int32_t zero) {
  typename Format::Unit units[Split::kLoads];
  MaybeLoaded<uint4> x_loads[Split::kLoads][Format::kUnitRuns];
#pragma unroll
  for (uint32_t i = 0; i < Split::kLoads; ++i) {
    const bool surely_inside = !Split::kLoops && i + 1 < Split::kLoads;
    const uint32_t step = i * Split::kTileLanes, clamped = min(first + step, stored_units - 1);
    const size_t unit = size_t{first} + step;  // in 64 bits the step folds into the load
    const size_t stored_unit = surely_inside ? unit : clamped;
    const bool inside = surely_inside || first + step < stored_units;
    units[i] = Format::load(tile, stored_units, stored_unit);
#pragma unroll
    for (uint32_t run = 0; run < Format::kUnitRuns; ++run) {
      const uint32_t start = run * stored_units;
      if constexpr (Split::kLoops) {  // x may end before the last unit does
        x_loads[i][run] =
            load_if(inside && start + first + step < whole_runs, x + start, unit, tile);
      } else {
        x_loads[i][run] = {load_early(x + start + stored_unit), inside};
      }
    }
  }
  issue_loads();
  uint4 xs[Split::kLoads][Format::kUnitRuns];
#pragma unroll
  for (uint32_t i = 0; i < Split::kLoads; ++i) {
#pragma unroll
    for (uint32_t run = 0; run < Format::kUnitRuns; ++run) xs[i][run] = x_loads[i][run].value();
  }
  add_units(sums, units, xs, zero);
}

template <typename Format, typename Split>
__device__ __forceinline__ typename Format::Sums lane_sums(const uint8_t *tile, const int8_t *x,
                                                           uint32_t cols, uint32_t lane,
                                                           int32_t zero) {
  constexpr uint32_t kUnitCols = Format::kUnitRuns * kRunCols;
  const uint32_t whole_runs = cols / kRunCols;
  const uint32_t spare_cols = Split::kLoops ? cols % kRunCols : 0;
  const uint32_t stored_units = (cols + (Split::kLoops ? kUnitCols - 1 : 0)) / kUnitCols;
  typename Format::Sums sums;
  uint32_t first = lane;
#pragma unroll 1
  do {
    add_pass<Format, Split>(sums, tile, reinterpret_cast<const uint4 *>(x), first, whole_runs,
                            stored_units, zero);
    first += Split::kLoads * Split::kTileLanes;
  } while (Split::kLoops && first < stored_units);
  if (spare_cols != 0 && lane == 0) {
    const typename Format::Unit units[] = {
        Format::load(tile, stored_units, whole_runs % stored_units)};
    const uint4 spare = load_partial(x + whole_runs * kRunCols, spare_cols);
    uint4 xs[1][Format::kUnitRuns] = {};
#pragma unroll
    for (uint32_t run = 0; run < Format::kUnitRuns; ++run) {
      if (run == whole_runs / stored_units) xs[0][run] = spare;
    }
    add_units(sums, units, xs);
  }
  return sums;
}

template <typename Format, typename Split>
__global__ GPU_LAUNCH_BOUNDS(Split::kBlockLanes) void gemv(const uint8_t *__restrict__ weights,
                                                           const int8_t *__restrict__ x,
                                                           const float *__restrict__ row_scales,
                                                           float *__restrict__ y, float x_scale,
                                                           uint32_t rows, uint32_t cols,
                                                           uint32_t tile_bytes) {
  constexpr uint32_t kRows = DigitSums::kRows, kTiles = Split::kTiles;
  static_assert(Format::kTileRows == kRows);
  const uint32_t slot = kTiles == 1 ? 0 : threadIdx.x / Split::kTileLanes;
  const uint32_t lane = threadIdx.x - slot * Split::kTileLanes;
  const uint32_t tile = blockIdx.x * kTiles + slot, row = tile * kRows + lane;
  const bool writes_row = lane < kRows && row < rows;
  const MaybeLoaded<float> row_scale = load_if(writes_row, row_scales, row, row_scales);

  alignas(16) __shared__ int32_t team_sums[kTiles][Split::kTeams][kRows];
  int32_t zero = 0;
  int32_t *own_sums = locate_early(team_sums[slot][lane / kTeamLanes], zero);
  const int32_t *row_sums = locate_early(team_sums[slot][0] + lane % kRows, zero);

  // The last block's spare lanes repeat the last tile, so that all of them reach the barrier.
  const uint32_t stored_tile = kTiles == 1 ? tile : min(tile, (rows - 1) / kRows);
  // A lane with several units has work enough to hide the addresses behind.
  const typename Format::Sums sums = lane_sums<Format, Split>(
      weights + size_t{stored_tile} * tile_bytes, x, cols, lane, Split::kLoads == 1 ? zero : 0);

  // After one pass a row's whole sum fits unshifted, so only the lane that writes it shifts it.
  const auto total = [&](uint32_t r) {
    return team_sum(Split::kLoops ? sums.row(r) : sums.unshifted_row(r));
  };
  const int4 totals = {total(0), total(1), total(2), total(3)};
  if (lane % kTeamLanes == 0) *reinterpret_cast<int4 *>(own_sums) = totals;
  __syncthreads();
  if (!writes_row) return;
  int32_t sum = 0;
#pragma unroll
  for (uint32_t team = 0; team < Split::kTeams; ++team) sum += row_sums[team * kRows];
  y[row] = x_scale * row_scale.value() * static_cast<float>(Split::kLoops ? sum : sum >> 2 * lane);
}

template <typename Format, typename Split, typename... Others>
int launch_first_fit(const hk_gemv_args *a) {
  if (!Split::fits(a->cols, Format::kUnitRuns * kRunCols)) {
    if constexpr (sizeof...(Others) > 0) return launch_first_fit<Format, Others...>(a);
    return hipErrorInvalidValue;
  }
  const uint32_t blocks = (a->rows - 1) / (Split::kTiles * Format::kTileRows) + 1;
  gemv<Format, Split><<<blocks, Split::kBlockLanes, 0, static_cast<hipStream_t>(a->stream)>>>(
      static_cast<const uint8_t *>(a->weights), a->x, a->row_scales, a->y, a->x_scale, a->rows,
      a->cols, Format::tile_bytes(a->cols));
  return hipGetLastError();
}

// Launches with the first split that fits: one of `Splits`, else a looped one.
template <typename Format, typename... Splits>
int launch_gemv(const hk_gemv_args *a) {
#if GEMV_LOADS
  return launch_first_fit<Format, OnePass<GEMV_LOADS, GEMV_TEAMS, GEMV_TILES>,
                          Looped<GEMV_LOADS, GEMV_TEAMS, GEMV_TILES>>(a);
#else
  return launch_first_fit<Format, Splits..., Looped<2, 2, 2, 6144>, Looped<4, 4, 1>>(a);
#endif
}

}  // namespace gpu

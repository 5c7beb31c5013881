// AVX2, for many tokens: no weight is multiplied. A vector has a token in each 16-bit lane, and a
// table holds such a vector for every four weights. So one addition from memory does 64 products,
// where vpmaddubsw and its addition do 32.
//
// The tables of one slab of columns fill L1, and all the band's rows pass over them.
#pragma once

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "common/cpu_vector.h"
#include "formats/t2_tiles.h"
#include "task.h"

// The lines of a tile that make a slab: 4, 8 or 16.
#ifndef SLAB_LINES
#define SLAB_LINES 8
#endif

namespace gemm::token_lanes {

using namespace t2_tiles;
using cpu::Vector;

inline constexpr size_t kLanes = sizeof(Vector) / sizeof(int16_t);
inline constexpr size_t kHalfLanes = kLanes / 2;
inline constexpr size_t kSlabLines = SLAB_LINES;
inline constexpr size_t kSlabCols = kSlabLines * kLineCols;
// A quad is four lines, whose 16 columns give each row a 32-bit word of four indices.
inline constexpr size_t kQuads = kSlabLines / kFields;
inline constexpr int kEntryShift = std::countr_zero(sizeof(Vector));
inline constexpr size_t kSlabsIn16Bits = INT16_MAX / (kSlabCols * 128);

// An index is four digits of two bits, up to 170. None is 3, so only 81 entries are ever touched.
// The spare ones at the end spread a slab's tables over the cache's sets.
struct Table {
  Vector entries[178];
};

struct Indices {
  alignas(Vector) uint32_t words[kQuads][kTileRows];
};

// A tile's sums since they were last widened.
struct ShortSums {
  Vector rows[kTileRows];
};

// Transposes the 8 by 8 lanes in the low halves, and those in the high halves.
inline void transpose_halves(Vector (&vectors)[kHalfLanes]) {
#pragma GCC unroll 3
  for (size_t round = 0; round < 3; ++round) {
    Vector mixed[kHalfLanes];
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      mixed[2 * i] = _mm256_unpacklo_epi16(vectors[i], vectors[i + 4]);
      mixed[2 * i + 1] = _mm256_unpackhi_epi16(vectors[i], vectors[i + 4]);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < kHalfLanes; ++i) vectors[i] = mixed[i];
  }
}

// Fills the entries for the lowest kDigits digits, where `sum` is what the higher ones give.
template <size_t kDigits>
[[gnu::always_inline]] inline void fill_entries(Vector *entries, const Vector (&x)[kFields],
                                                Vector sum) {
  if constexpr (kDigits == 0) {
    *entries = sum;
  } else {
    constexpr size_t kPlace = 1 << 2 * (kDigits - 1);
    fill_entries<kDigits - 1>(entries, x, _mm256_sub_epi16(sum, x[kDigits - 1]));
    fill_entries<kDigits - 1>(entries + kPlace, x, sum);
    fill_entries<kDigits - 1>(entries + 2 * kPlace, x, _mm256_add_epi16(sum, x[kDigits - 1]));
  }
}

// Table j of a quad is for column j of each of its lines. Spare lanes repeat the last token.
inline void fill_tables(const Task task, size_t first_col, Table (&tables)[kLineCols]) {
  Vector columns[2][kHalfLanes];
  for (size_t half = 0; half < 2; ++half) {
    const auto eight_x = [&](size_t token) {
      return cpu::load<int64_t>(task.x + std::min(token, task.tokens - 1) * task.x_stride +
                                first_col + half * kHalfLanes);
    };
#pragma GCC unroll 8
    for (size_t t = 0; t < kHalfLanes; ++t) {
      columns[half][t] = _mm256_cvtepi8_epi16(_mm_set_epi64x(eight_x(t + kHalfLanes), eight_x(t)));
    }
    transpose_halves(columns[half]);
  }
  for (size_t j = 0; j < kLineCols; ++j) {
    const Vector x[] = {columns[0][j], columns[0][j + 4], columns[1][j], columns[1][j + 4]};
    fill_entries<kFields>(tables[j].entries, x, Vector{});
  }
}

// In every byte, swaps the bits of `second` under `mask` with those kBits higher in `first`.
template <int kBits>
inline void swap_bits(Vector &first, Vector &second, int8_t mask) {
  const Vector change = (_mm256_srli_epi16(first, kBits) ^ second) & cpu::every_byte(mask);
  second ^= change;
  first ^= _mm256_slli_epi16(change, kBits);
}

// A stored byte has four rows of one column. The same byte of a quad's lines is transposed, so that
// each has four columns of one row.
inline void make_indices(const uint8_t *slab, const Layout layout, Indices &indices) {
#pragma GCC unroll 4
  for (size_t quad = 0; quad < kQuads; ++quad) {
#pragma GCC unroll 2
    for (size_t part = 0; part < kLineBytes; part += sizeof(Vector)) {
      Vector codes[kFields];
#pragma GCC unroll 4
      for (size_t l = 0; l < kFields; ++l) {
        codes[l] = cpu::load256(slab + layout.line_offset(quad * kFields + l) + part);
      }
      swap_bits<2>(codes[0], codes[1], 0x33);
      swap_bits<2>(codes[2], codes[3], 0x33);
      swap_bits<4>(codes[0], codes[2], 0x0f);
      swap_bits<4>(codes[1], codes[3], 0x0f);
#pragma GCC unroll 4
      for (size_t f = 0; f < kFields; ++f) {
        std::memcpy(&indices.words[quad][f * kFieldRows + part / kLineCols], &codes[f],
                    sizeof(Vector));
      }
    }
  }
}

inline void add_entries(const Indices &indices, const Table (&tables)[kQuads][kLineCols],
                        ShortSums &sums) {
#pragma GCC unroll 4
  for (size_t r = 0; r < kTileRows; ++r) {
    Vector sum = sums.rows[r];
#pragma GCC unroll 4
    for (size_t quad = 0; quad < kQuads; ++quad) {
      const uint32_t word = indices.words[quad][r];
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) {
        // A rotation and a mask give the index already scaled to bytes.
        const size_t offset = std::rotr(word, 8 * j - kEntryShift) & 0xff << kEntryShift;
        const char *table = reinterpret_cast<const char *>(tables[quad][j].entries);
        sum = cpu::add_int16(sum, cpu::load256(table + offset));
        cpu::pin(sum);
      }
    }
    sums.rows[r] = sum;
  }
}

// Moves a tile's short sums into sums[token * stride + row].
inline void widen(ShortSums &from, size_t tokens, int32_t *sums, size_t stride) {
  for (size_t r = 0; r < kTileRows; r += kHalfLanes) {
    Vector eights[kHalfLanes];
#pragma GCC unroll 8
    for (size_t i = 0; i < kHalfLanes; ++i) eights[i] = std::exchange(from.rows[r + i], Vector{});
    transpose_halves(eights);
#pragma GCC unroll 16
    for (size_t t = 0; t < kLanes; ++t) {
      if (t == tokens) break;
      const Vector both = eights[t % kHalfLanes];
      const __m128i half =
          t < kHalfLanes ? _mm256_castsi256_si128(both) : _mm256_extracti128_si256(both, 1);
      Vector &total = *reinterpret_cast<Vector *>(sums + t * stride + r);
      total = cpu::add_int32(total, _mm256_cvtepi16_epi32(half));
    }
  }
}

[[gnu::noinline, gnu::flatten]] inline void add_products(const uint8_t *weights,
                                                         const Layout layout, const Task task) {
  std::vector<ShortSums> short_sums(task.tiles);
  Table tables[kQuads][kLineCols];
  const size_t slabs = layout.blocks * kBlockLines / kSlabLines;
  for (size_t s = 0; s < slabs; ++s) {
    for (size_t quad = 0; quad < kQuads; ++quad) {
      fill_tables(task, s * kSlabCols + quad * kFields * kLineCols, tables[quad]);
    }
    const uint8_t *slab =
        weights + layout.tile_offset(task.first_tile) + layout.line_offset(s * kSlabLines);
    const bool full = (s + 1) % kSlabsIn16Bits == 0 || s + 1 == slabs;
    for (size_t i = 0; i < task.tiles; ++i, slab += layout.tile_offset(1)) {
#pragma GCC unroll 16
      for (size_t line = 0; line < kSlabLines; ++line) {
        cpu::prefetch(slab + layout.line_offset(line), layout.tile_offset(1));
      }
      Indices indices;
      make_indices(slab, layout, indices);
      add_entries(indices, tables, short_sums[i]);
      if (full) widen(short_sums[i], task.tokens, task.sums + i * kTileRows, task.sums_stride);
    }
  }
}

}  // namespace gemm::token_lanes

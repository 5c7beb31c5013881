// AVX2, for a few tokens: they share the masking of a line's digits, and each adds a vpmaddubsw and
// an add. As in cpu-t2, odd fields are summed at four times their value, which 16 bits hold for one
// block.
#pragma once

#include "cpu-t2/pairs.h"
#include "task.h"

namespace gemm::pairs {

using namespace t2_tiles;

// Adds two fields of one part of a block's lines, which is as much as the registers hold.
template <size_t kTokens>
[[gnu::always_inline]] inline void add_nibble(const uint8_t *block, const Layout layout,
                                              size_t part, size_t nibble, Task task) {
  asm volatile("" : "+r"(task.x));  // or the compiler keeps every broadcast of x on the stack
  Vector pairs[kTokens][2];
#pragma GCC unroll 16
  for (size_t line = 0; line < kBlockLines; ++line) {
    const uint8_t *at = block + layout.line_offset(line);
    if (PREFETCH_BYTES > 0 && line % 2 == nibble) cpu::prefetch(at, PREFETCH_BYTES);
    Vector codes = reinterpret_cast<const Vector *>(at)[part];
    if (nibble == 1) codes = cpu::high_nibbles_down(codes);
    const Vector digits[2] = {codes & cpu::every_byte(0x03), codes & cpu::every_byte(0x0c)};
#pragma GCC unroll 8
    for (size_t t = 0; t < kTokens; ++t) {
      const Vector four_x =
          cpu::every_int32(cpu::load<int32_t>(task.x + t * task.x_stride + line * kLineCols));
#pragma GCC unroll 2
      for (size_t f = 0; f < 2; ++f) {
        const Vector products = cpu::pair_products(digits[f], four_x);
        pairs[t][f] = line == 0 ? products : cpu::add_int16(pairs[t][f], products);
        cpu::pin(pairs[t][f]);
      }
    }
  }
#pragma GCC unroll 8
  for (size_t t = 0; t < kTokens; ++t) {
    Vector *sums = reinterpret_cast<Vector *>(task.sums + t * task.sums_stride);
    sums += 2 * nibble * kParts + part;
    sums[0] = cpu::add_int32(sums[0], cpu::widen_pairs(pairs[t][0]));
    sums[kParts] = cpu::add_int32(sums[kParts], cpu::quarter_int32(cpu::widen_pairs(pairs[t][1])));
  }
}

template <size_t kTokens>
[[gnu::noinline]] void add_products(const uint8_t *weights, const Layout layout, const Task task) {
  // A digit is the weight plus one, so the sum of x is taken away.
  for (size_t t = 0; t < kTokens; ++t) {
    std::fill_n(task.sums + t * task.sums_stride, task.tiles * kTileRows,
                -cpu::sum_of(task.x + t * task.x_stride, task.x_stride));
  }
  const uint8_t *block = weights + layout.tile_offset(task.first_tile);
  for (size_t i = 0; i < task.tiles; ++i) {
    for (size_t b = 0; b < layout.blocks; ++b, block += Layout::kBlockStride) {
      Task here = task;
      here.x += b * kBlockCols;
      here.sums += i * kTileRows;
      for (size_t part = 0; part < kParts; ++part) {
        add_nibble<kTokens>(block, layout, part, 0, here);
        add_nibble<kTokens>(block, layout, part, 1, here);
      }
    }
  }
}

}  // namespace gemm::pairs

// AVX-512: no weight is multiplied. For each token, tables hold the product of a step's activations
// with every index, so one vpermt2w and one add do 3.5 columns of 32 rows. That is 112 products,
// in about the time that vpdpbusd takes for 64.
#pragma once

#include <array>

#include "common/cpu_simd.h"
#include "formats/seven_words.h"
#include "task.h"

// How far ahead to prefetch the weights; 0 for not at all.
#ifndef PREFETCH_BYTES
#define PREFETCH_BYTES 2048
#endif

namespace gemm {

using namespace seven_words;

inline constexpr char kPathName[] = "avx512";

// Bit 5 of an index chooses the vector.
struct Table {
  __m512i plain;
  __m512i with_seventh;
};

// Lane i has the weight that is i's digit at `place` in base 3.
constexpr std::array<int16_t, 32> weights_at(int place) {
  std::array<int16_t, 32> weights = {};
  for (int i = 0; i < 27; ++i) weights[i] = static_cast<int16_t>(i / place % 3 - 1);
  return weights;
}

inline Table make_table(const int8_t *three_x, int16_t seventh_x) {
  static constexpr std::array<int16_t, 32> kWeights[] = {weights_at(1), weights_at(3),
                                                         weights_at(9)};
  __m512i sums = _mm512_setzero_si512();
  for (size_t c = 0; c < 3; ++c) {
    sums = _mm512_add_epi16(
        sums, _mm512_mullo_epi16(cpu::load<__m512i>(&kWeights[c]), _mm512_set1_epi16(three_x[c])));
  }
  return {sums, _mm512_add_epi16(sums, _mm512_set1_epi16(seventh_x))};
}

// Adds one chunk of one tile to sums[token * stride + row]. There are two rows of tables a step.
template <size_t kTokens>
inline void add_chunk(const uint16_t *words, const Table (*tables)[kTokens], size_t steps,
                      int32_t *sums, size_t stride) {
  __m512i totals[kTokens][kTileLines];
#pragma GCC unroll 32
  for (size_t i = 0; i < kTokens * kTileLines; ++i)
    totals[i / kTileLines][i % kTileLines] = __m512i{};

  for (size_t step = 0; step < steps; ++step, words += kTileRows) {
#pragma GCC unroll 2
    for (size_t byte = 0; byte < 2; ++byte, ++tables) {
      __m512i plain[kTokens], with_seventh[kTokens];
#pragma GCC unroll 8
      for (size_t t = 0; t < kTokens; ++t) {
        plain[t] = (*tables)[t].plain;
        with_seventh[t] = (*tables)[t].with_seventh;
        cpu::pin(plain[t]);
        cpu::pin(with_seventh[t]);
      }
#pragma GCC unroll 16
      for (size_t line = 0; line < kTileLines; ++line) {
        const uint16_t *at = words + line * kLineRows;
        if (PREFETCH_BYTES > 0 && byte == 0) cpu::prefetch(at, PREFETCH_BYTES);
        __m512i indices = _mm512_load_si512(at);  // the look-up ignores all but six bits of each
        if (byte == 1) indices = _mm512_srli_epi16(indices, 8);
        cpu::pin(indices);
#pragma GCC unroll 8
        for (size_t t = 0; t < kTokens; ++t) {
          const __m512i products = _mm512_permutex2var_epi16(plain[t], indices, with_seventh[t]);
          totals[t][line] = _mm512_add_epi16(totals[t][line], products);
          cpu::pin(totals[t][line]);
        }
      }
    }
  }

#pragma GCC unroll 8
  for (size_t t = 0; t < kTokens; ++t) {
    __m512i *wide = reinterpret_cast<__m512i *>(sums + t * stride);
#pragma GCC unroll 16
    for (size_t line = 0; line < kTileLines; ++line, wide += 2) {
      wide[0] = _mm512_add_epi32(wide[0], _mm512_madd_epi16(totals[t][line], _mm512_set1_epi32(1)));
      wide[1] = _mm512_add_epi32(wide[1], _mm512_srai_epi32(totals[t][line], 16));
    }
  }
}

template <size_t kTokens>
inline void add_products(const uint8_t *weights, const Layout layout, const Task task) {
  Table tables[2 * kChunkSteps][kTokens];
  for (size_t chunk = 0; chunk < layout.steps; chunk += kChunkSteps) {
    const size_t steps = layout.steps_of(chunk);
    for (size_t step = 0; step < steps; ++step) {
      for (size_t t = 0; t < kTokens; ++t) {
        const int8_t *x = task.x + t * task.x_stride + (chunk + step) * kStepCols;
        tables[2 * step][t] = make_table(x, x[6]);
        tables[2 * step + 1][t] = make_table(x + 3, static_cast<int16_t>(-x[6]));
      }
    }
    for (size_t i = 0; i < task.tiles; ++i) {
      const uint16_t *words = reinterpret_cast<const uint16_t *>(weights) +
                              layout.first_word(chunk, task.first_tile + i);
      add_chunk<kTokens>(words, tables, steps, task.sums + i * kTileRows, task.sums_stride);
    }
  }
}

}  // namespace gemm

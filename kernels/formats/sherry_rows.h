// Sherry 3:4 weights for GPUs, 1.25 bits each, stored so that plain logic decodes 16 groups at
// once, with no table.
//
// A group is four consecutive weights of a row, exactly one of them zero. It is cut into a front
// and a back pair. One bit says that the zero is in the front pair, and each pair has two more:
//
//                     high bit                   low bit
//   with the zero     the other is positive      the zero comes first
//   without it        the second is negative     the first is positive
//
// A run is 4 rows by 16 columns: a word of front pairs and a word of back pairs, in which bit pair
// r of byte g belongs to row r's group g. A unit is two runs, half a row apart, and a fifth word
// that has each group's own bit in the same place: the low bit for the first run, the high bit for
// the second.
//
// A tile is all the units of 4 rows: first each unit's 16-byte head, then each unit's fifth word,
// padded to 16 bytes. Padding decodes to nonzero weights, so a kernel must take x as 0 past the
// last column.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sherry_rows {

constexpr uint32_t kTileRows = 4;
constexpr uint32_t kRunCols = 16;
constexpr uint32_t kUnitRuns = 2;
constexpr uint32_t kUnitCols = kUnitRuns * kRunCols;
constexpr uint32_t kGroupCols = 4;
constexpr uint32_t kHeadBytes = 16;
constexpr uint32_t kWordBytes = 4;

struct Unit {
  struct {
    uint32_t front, back;
  } runs[kUnitRuns];
  uint32_t zero_in_front;
};

constexpr uint32_t units(uint32_t cols) { return cols / kUnitCols + (cols % kUnitCols != 0); }

// Where the fifth words start in a tile.
constexpr size_t heads_bytes(uint32_t cols) { return size_t{units(cols)} * kHeadBytes; }

constexpr size_t tile_bytes(uint32_t cols) {
  return heads_bytes(cols) + (size_t{units(cols)} * kWordBytes + 15) / 16 * 16;
}

// 0 when the columns do not divide into groups.
constexpr size_t packed_size(uint32_t rows, uint32_t cols) {
  if (cols % kGroupCols != 0) return 0;
  return (size_t{rows} + kTileRows - 1) / kTileRows * tile_bytes(cols);
}

inline uint32_t zeros_in_pair(const int8_t *pair) { return (pair[0] == 0) + (pair[1] == 0); }

inline uint32_t encode_pair(const int8_t *pair) {
  const uint32_t with_zero = (pair[0] + pair[1] > 0) * 2 + (pair[0] == 0);
  const uint32_t without = (pair[1] < 0) * 2 + (pair[0] > 0);
  return zeros_in_pair(pair) != 0 ? with_zero : without;
}

// `out` starts zeroed. False when the weights are not 3:4.
inline bool pack(const int8_t *ternary, uint32_t rows, uint32_t cols, uint8_t *out) {
  const size_t half_groups = size_t{units(cols)} * kWordBytes;
  for (size_t row = 0; row < rows; ++row) {
    uint8_t *heads = out + row / kTileRows * tile_bytes(cols);
    uint8_t *fifth_words = heads + heads_bytes(cols);
    const uint32_t bit = row % kTileRows * 2;
    for (size_t group = 0; group < cols / kGroupCols; ++group) {
      const int8_t *front = ternary + row * cols + group * kGroupCols, *back = front + 2;
      if (zeros_in_pair(front) + zeros_in_pair(back) != 1) return false;
      const size_t run = group >= half_groups, place = group - run * half_groups;
      uint8_t *head = heads + place / kWordBytes * kHeadBytes + place % kWordBytes;
      head[2 * run * kWordBytes] |= encode_pair(front) << bit;
      head[(2 * run + 1) * kWordBytes] |= encode_pair(back) << bit;
      fifth_words[place] |= zeros_in_pair(front) << (bit + run);
    }
  }
  return true;
}

}  // namespace sherry_rows

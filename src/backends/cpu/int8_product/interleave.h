// Puts a matrix of bytes into a panel, which is [depth / group][column][group].
#pragma once

#include <cstddef>
#include <cstdint>

namespace twite::cpu::int8_product {

// Writes the first `columns` of the panel's, at the depths from `first` to `end`. Each byte is xor
// `flip`.
struct Interleaving {
  const uint8_t* from;  // The first column at the first depth.
  size_t depth_stride;
  size_t column_stride;
  uint8_t flip;
  int8_t* panel;
  size_t group;  // 1, 2, 4 or 8.
  size_t width;
  size_t columns;
  size_t first;
  size_t end;
};

void interleave(const Interleaving& args);

}  // namespace twite::cpu::int8_product

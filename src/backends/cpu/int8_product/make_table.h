// Instantiates a tier's kernels. It is included last.
#pragma once

#include "backends/cpu/int8_product/sweeps.h"
#include "backends/cpu/int8_product/tile.h"

namespace twite::cpu::int8_product::TWITE_TIER {

// Below the tallest tile come those of 4, 2 and 1 rows, which make up any remainder.
template <int Rows, int Vectors>
constexpr void add_heights(Tile* tiles) {
  *tiles = {Rows, multiply_tiles<Direct, Rows, Vectors>};
  if constexpr (Rows > 1) add_heights<(Rows > 4 ? 4 : Rows / 2), Vectors>(tiles + 1);
}

template <int Vectors>
constexpr void add_widths(Table& table) {
  if constexpr (Direct::kRows[Vectors - 1] > 0) {
    add_heights<Direct::kRows[Vectors - 1], Vectors>(table.tiles[Vectors - 1]);
#if defined(TWITE_HAS_PAIRED)
    table.paired[Vectors - 1] = {Paired::kRows, multiply_tiles<Paired, Paired::kRows, Vectors>};
    table.widen = widen;
#endif
  }
  if constexpr (Vectors > 1) add_widths<Vectors - 1>(table);
}

template <class Way = Direct>
constexpr Table make_table(const char* name) {
  using Element = typename Way::Element;
  Table table{.name = name,
              .lanes = kLanes,
              .group = Way::kGroup,
              .step = Way::kStep,
              .long_step = Way::kLongStep,
              .speed = Way::kSpeed,
              .widens = sizeof(Element) == 2,
              .is_unsigned = static_cast<Element>(-1) > 0,
              .masks = kMasks,
              .convert = convert<Element>,
              .finish = finish};
  if constexpr (requires { Way::add_term(Sums{}, Bytes{}); }) table.terms = make_terms<Way>;
  add_widths<kMaxVectors>(table);
  return table;
}

}  // namespace twite::cpu::int8_product::TWITE_TIER

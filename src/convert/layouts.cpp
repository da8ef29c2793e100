#include "convert/layouts.h"

namespace twite::conversion {
namespace {

Dims without_ones(const Dims& shape) {
  Dims rest;
  for (const int64_t size : shape) {
    if (size != 1) rest.push_back(size);
  }
  return rest;
}

}  // namespace

std::array<Turned, 2> other_layouts(const Dims& shape) {
  const int rank = shape.size();
  const auto split_at = [&](int axis) {
    Turned turned{shape};
    if (rank < 3 || shape.contains(0)) return turned;
    std::rotate(turned.shape.begin() + 1, turned.shape.begin() + axis, turned.shape.end());
    turned.turn = {element_count(shape, 1, axis), element_count(shape, axis, rank)};
    return turned;
  };
  return {split_at(2), split_at(rank - 1)};
}

bool is_same_layout(const Dims& first, const Dims& second) {
  return without_ones(first) == without_ones(second);
}

}  // namespace twite::conversion

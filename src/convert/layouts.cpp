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

std::vector<Turned> other_layouts(const Dims& shape) {
  const int rank = shape.size();
  std::vector<Turned> all;
  if (rank < 3 || shape.contains(0)) return all;
  for (const int split : {2, rank - 1}) {
    Dims turned = shape;
    std::rotate(turned.begin() + 1, turned.begin() + split, turned.end());
    all.push_back({turned, {element_count(shape, 1, split), element_count(shape, split, rank)}});
  }
  return all;
}

bool is_same_layout(const Dims& first, const Dims& second) {
  return without_ones(first) == without_ones(second);
}

}  // namespace twite::conversion

// Which of a graph's tensors static quantization holds as bytes.
#pragma once

#include <vector>

#include "quantize/layers.h"

namespace twite::quantize {

// A tensor, and all that reshapes, transposes and clamps make of it, is rounded once: at its site,
// where it is computed. The bytes are then moved, and the clamps become the ends of their grid.
struct Site {
  ValueId value = kNoValue;
  Unary clamp;
  size_t grid = 0;  // Sites share one where only elements are picked between them.
  // Whether its node gives bytes, so that no reader sees the floats.
  bool is_rounded = false;
  // Whether a node computes with the bytes. Otherwise they are on their way out of the model.
  bool is_read = false;
};

struct Activations {
  static constexpr size_t kNoSite = SIZE_MAX;

  Activations(const Graph& graph, const Layers& layers);

  std::vector<Site> sites;
  size_t grids = 0;
  std::vector<ValueId> factors;   // What the products with a bias multiply, once each, ascending.
  std::vector<size_t> site_of;    // By value.
  std::vector<bool> reads_bytes;  // By node.
};

}  // namespace twite::quantize

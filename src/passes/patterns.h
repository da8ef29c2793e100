// Reading arithmetic in a source graph by what it computes, however the exporter grouped it.
#pragma once

#include <array>
#include <optional>

#include "graph/graph.h"

namespace twite {

// The node that makes a value, if it is this function.
const Node* made_by(const Graph& graph, ValueId id, UnaryFn fn);
const Node* made_by(const Graph& graph, ValueId id, BinaryFn fn);

// scale * base + shift, with every sum and product by a scalar constant taken off the base.
struct Affine {
  ValueId base = kNoValue;
  double scale = 1;
  double shift = 0;
};
Affine affine_of(const Graph& graph, ValueId id);

// The coefficients, lowest first, of a value that is a polynomial in x of degree 3 at most.
using Cubic = std::array<double, 4>;
std::optional<Cubic> cubic_of(const Graph& graph, ValueId id, ValueId x);

// Equal, up to the rounding of constants to float32.
bool is_near(double a, double b);

}  // namespace twite

// Which rows of its operands a node reads for some rows of its result, an image of [batch, rows,
// columns, channels]. It is all that running in strips needs to know of an operator.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace twite {

struct RowRule {
  static constexpr size_t kNotFed = SIZE_MAX;
  static constexpr size_t kMostOperands = 16;

  // With a window, row r reads `reach` rows of the first operand from r * stride - padding on.
  bool has_window = false;
  int64_t reach = 1;
  int64_t stride = 1;
  Size padding;
  // By operand: whether it is an image, which is otherwise read row for row, or broadcasts.
  std::vector<bool> is_image;
  int64_t weight_bits = 0;
  size_t fed = kNotFed;  // The operand that the instruction before makes, and no other reads.
};

// For a convolution or a pooling over two axes, or an elementwise operator. They may be quantized.
std::optional<RowRule> row_rule_of(const Graph& graph, const Node& node);

}  // namespace twite

#include "runtime/multiply_adds.h"

#include "graph/quantized.h"

namespace twite {
namespace {

uint64_t count_of(const Dims& shape, int first = 0) {
  return static_cast<uint64_t>(element_count(shape, first, shape.size()));
}

}  // namespace

CountMultiplyAdds multiply_adds_of(const Node& node) {
  if (const auto* quantized = node.as<op::Quantized>()) {
    return multiply_adds_of({float_op(*quantized)});
  }
  if (const auto* matmul = node.as<op::MatMul>()) {
    if (matmul->transpose_a) {
      return [](const BindContext& shapes) {
        const Dims& a = shapes.inputs[0];
        return count_of(shapes.outputs[0]) * static_cast<uint64_t>(a[a.size() - 2]);
      };
    }
    return [](const BindContext& shapes) {
      return count_of(shapes.outputs[0]) * static_cast<uint64_t>(shapes.inputs[0].back());
    };
  }
  if (node.as<op::Conv>() != nullptr) {
    return [](const BindContext& shapes) {
      return count_of(shapes.outputs[0]) * count_of(shapes.inputs[1], 1);
    };
  }
  if (node.as<op::ConvTranspose>() != nullptr) {
    return [](const BindContext& shapes) {
      return count_of(shapes.inputs[0]) * count_of(shapes.inputs[1], 1);
    };
  }
  if (node.as<op::ConvWeightGradient>() != nullptr) {
    return [](const BindContext& shapes) {
      return count_of(shapes.inputs[1]) * count_of(shapes.outputs[0], 1);
    };
  }
  return nullptr;
}

}  // namespace twite

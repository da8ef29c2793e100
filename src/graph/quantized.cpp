#include "graph/quantized.h"

#include <algorithm>
#include <cmath>

#include "graph/infer.h"
#include "graph/typing.h"
#include "graph/visit.h"

namespace twite {

Op float_op(const op::Quantized& op) {
  return visit_op([](const auto& inner) { return Op(inner); }, op.inner);
}

Type rule(const op::Quantized& op, const Typing& in) {
  const auto quantized = static_cast<size_t>(
      std::ranges::count_if(op.operands, [](const auto& each) { return each.has_value(); }));
  in.demand_count(op.operands.size() + 2 * (quantized + (op.result ? 1 : 0)));
  size_t next = op.operands.size();
  const auto converted = [&](const Op& conversion, const Type& x) {
    const std::array operands{x, in[next], in[next + 1]};
    next += 2;
    return infer(in.builder(), conversion, operands)[0];
  };
  std::vector<Type> floats;
  for (const std::optional<op::Dequantize>& dequantize : op.operands) {
    const Type& x = in[floats.size()];
    floats.push_back(dequantize ? converted(*dequantize, x) : x);
    Typing::demand(floats.back().dtype == DType::kF32, "it computes in float32");
  }
  const Type y = infer(in.builder(), float_op(op), floats)[0];
  return op.result ? converted(*op.result, y) : y;
}

std::optional<Grid> grid_of(const Graph& graph, ValueId scale, ValueId zero_point) {
  const ConstantPtr& step = graph[scale].constant;
  const ConstantPtr& zero = graph[zero_point].constant;
  if (!step || !zero || step->count() != 1 || step->dtype() != DType::kF32) return std::nullopt;
  Grid grid{zero->dtype()};
  step->read(0, 1, &grid.scale);
  alignas(int64_t) std::byte element[sizeof(int64_t)] = {};
  zero->read(0, 1, element);
  grid.zero_point = static_cast<int32_t>(load_int(grid.dtype, element, 0));
  return grid;
}

IntegerRange range_of(const Grid& grid, const Unary& activation) {
  const int bits = dtype_bits(grid.dtype);
  const double least = is_signed(grid.dtype) ? -std::ldexp(1, bits - 1) : 0;
  const double most = std::min<double>(least + std::ldexp(1, bits) - 1, INT32_MAX);
  const auto integer = [&](float real, double otherwise) {
    const double steps = std::nearbyint(real / grid.scale);
    const bool limits = activation.fn == UnaryFn::kClamp && !std::isnan(steps);
    return static_cast<int32_t>(limits ? std::clamp(steps + grid.zero_point, least, most)
                                       : otherwise);
  };
  return {integer(activation.alpha, least), integer(activation.beta, most)};
}

QuantizedNode::QuantizedNode(const Graph& graph, const Node& node) {
  const auto& op = std::get<op::Quantized>(node.op);
  inner = float_op(op);
  size_t next = op.operands.size();
  const auto coded = [&](ValueId value, const auto& conversion) -> Coded {
    if (!conversion) return {value};
    const size_t place = std::exchange(next, next + 2);
    const ValueId scale = node.inputs[place];
    const ValueId zero = node.inputs[place + 1];
    return {value,
            place,
            scale,
            zero,
            conversion->axis,
            conversion->block,
            grid_of(graph, scale, zero)};
  };
  for (const std::optional<op::Dequantize>& dequantize : op.operands) {
    operands.push_back(coded(node.inputs[operands.size()], dequantize));
  }
  result = coded(node.outputs[0], op.result);
  activation = op.activation;
  if (const Epilogue* epilogue = epilogue_of(inner)) {
    form = operands[0].is_quantized() ? Form::kIntegerProduct : Form::kQuantizedWeights;
    const Coded& right = operands[1];
    if (!graph[right.value].constant || !graph[right.scale].constant ||
        !graph[right.zero_point].constant ||
        (std::holds_alternative<op::MatMul>(inner) && graph.type(right.value).rank() > 2)) {
      form = Form::kTwoTensors;
    }
    activation = epilogue->activation;
  }
}

ConstantPtr real_values(const Graph& graph, const Coded& constant) {
  const ConstantPtr& stored = graph[constant.value].constant;
  if (!constant.is_quantized()) return stored;
  return dequantized_constant(stored, graph[constant.scale].constant->load(),
                              graph[constant.zero_point].constant->load(), constant.axis,
                              constant.block);
}

}  // namespace twite

// Gathers an operator, the Dequantize nodes before it and the Quantize after it into op::Quantized,
// in the forms that graph/quantized.h lists. A Dequantize that several nodes read serves each.
#include "graph/visit.h"
#include "passes/dequantized.h"
#include "passes/products.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

// An op::Quantized as it is put together.
class Gathering {
 public:
  void take_float(Value x) {
    op_.operands.emplace_back();
    operands_.push_back(x);
  }

  void take(const Dequantized& x) {
    op_.operands.emplace_back(x.op);
    operands_.push_back(x.integers);
    grids_.insert(grids_.end(), {x.scale, x.zero_point});
  }

  // `result` is the scale and the zero point of the result, or empty for a float one.
  Value add(const Op& inner, const Unary& activation, Operands result) {
    visit_op(
        [&]<class AnyOp>(const AnyOp& op) {
          if constexpr (std::is_assignable_v<decltype(op_.inner)&, const AnyOp&>) op_.inner = op;
        },
        inner);
    op_.activation = activation;
    if (!result.empty()) op_.result.emplace();
    operands_.insert(operands_.end(), grids_.begin(), grids_.end());
    operands_.insert(operands_.end(), result.begin(), result.end());
    return operands_[0].builder().add(op_, operands_);
  }

 private:
  op::Quantized op_;
  std::vector<Value> operands_;
  std::vector<Value> grids_;
};

// ---- Products

// Constant weights of 4 or 8 bits. Those of a matmul come as a plain matrix.
std::optional<Dequantized> narrow_weights(const Op& op, Value weights) {
  std::optional<Dequantized> coded = as_dequantized(weights);
  if (!coded || !coded->is_constant() || dtype_bits(coded->integers.dtype()) > 8 ||
      constant_of(coded->integers)->count() == 0) {
    return std::nullopt;
  }
  if (!std::holds_alternative<op::MatMul>(op)) return coded;
  const Shape matrix{weights.size(-2), weights.size(-1)};
  return product(matrix) == product(weights.shape()) ? coded->reshaped(matrix) : std::nullopt;
}

// x as the bytes that an integer product with these weights reads.
std::optional<Dequantized> integer_input(const Op& op, Value x, const Dequantized& weights) {
  const bool is_matmul = std::holds_alternative<op::MatMul>(op);
  const std::optional<int> axis = channel_axis(op, weights.integers);
  std::optional<Dequantized> coded = as_dequantized(x);
  // A matmul is often bound by reading its weights, so there 4-bit ones stay as they are.
  if (!coded || !is_byte(coded->integers.dtype()) || coded->op.block != 1 ||
      (is_matmul && !is_byte(weights.integers.dtype())) ||
      !(weights.is_uniform() || (axis && weights.varies_only_along(*axis)))) {
    return std::nullopt;
  }
  if (coded->is_uniform()) return coded;
  if (!is_matmul) return coded->varies_only_along(0) ? coded : std::nullopt;
  if (coded->scale.size(-1) != 1) return std::nullopt;
  Shape rows = x.shape();
  rows.back() = 1;
  coded->scale = make::broadcast(coded->scale, rows);
  coded->zero_point = make::broadcast(coded->zero_point, rows);
  return coded;
}

Value as_bytes(Value constant) {
  if (is_byte(constant.dtype())) return constant;
  const DType bytes = is_signed(constant.dtype()) ? DType::kI8 : DType::kU8;
  return constant.builder().add_constant(cast_constant(constant_of(constant), bytes));
}

Value untranspose_input(Op& op, Value x) {
  auto* matmul = std::get_if<op::MatMul>(&op);
  if (matmul == nullptr || !std::exchange(matmul->transpose_a, false)) return x;
  Dims order = Dims::range(x.rank());
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  const std::optional<Dequantized> coded = as_dequantized(x);
  return coded ? coded->transposed(order).add() : make::transpose(x, order);
}

// Adds to `y` what an epilogue would have. `operands` are the product's.
Value with_epilogue(Value y, const Epilogue& epilogue, Operands operands) {
  if (epilogue.bias) y = y + operands[2];
  if (epilogue.residual) y = y + operands.back();
  return y.builder().add(op::Map{epilogue.activation}, {y});
}

Value raise_two_tensors(Op op, Operands operands) {
  const auto is_plain = [](Value operand) {
    const std::optional<Dequantized> coded = as_dequantized(operand);
    return coded && is_byte(coded->integers.dtype()) && coded->is_uniform();
  };
  if (!std::holds_alternative<op::MatMul>(op) || !is_plain(operands[0]) || !is_plain(operands[1])) {
    return {};
  }
  Gathering node;
  for (const Value operand : {untranspose_input(op, operands[0]), operands[1]}) {
    if (const std::optional<Dequantized> coded = as_dequantized(operand)) node.take(*coded);
  }
  const Epilogue epilogue = *epilogue_of(op);
  if (operands.size() > 2 || !is_sound_clamp(epilogue.activation)) {
    *epilogue_of(op) = {};
    return with_epilogue(node.add(op, {}, {}), epilogue, operands);
  }
  return node.add(op, {}, {});
}

// With a float result, which a Quantize may take over later.
Value raise_quantized_product(Op op, Operands operands) {
  std::optional<Dequantized> weights = narrow_weights(op, operands[1]);
  if (!weights) return raise_two_tensors(op, operands);
  const Value x = untranspose_input(op, operands[0]);
  Gathering node;
  if (const std::optional<Dequantized> bytes = integer_input(op, x, *weights)) {
    node.take(*bytes);
    weights->integers = as_bytes(weights->integers);
    weights->zero_point = as_bytes(weights->zero_point);
  } else {
    node.take_float(x);
  }
  node.take(*weights);

  const Epilogue epilogue = *epilogue_of(op);
  if (epilogue.bias) {
    const std::optional<Dequantized> bias = as_dequantized(operands[2]);
    if (bias && bias->is_constant()) {
      node.take(*bias);
    } else if (constant_of(operands[2])) {
      node.take_float(operands[2]);
    } else {
      // It is computed in the run, or it trains.
      *epilogue_of(op) = {};
      return with_epilogue(node.add(op, {}, {}), epilogue, operands);
    }
  }
  if (epilogue.residual) node.take_float(operands.back());
  return node.add(op, {}, {});
}

// The same product, rounded to the grid whose scale and zero point are `result`.
Value with_integer_result(Made<op::Quantized> made, Operands result) {
  const Op inner = float_op(made.op);
  const Epilogue* epilogue = epilogue_of(inner);
  const size_t grids = made.op.operands.size();
  if (epilogue == nullptr || !made.op.operands[0] || epilogue->residual ||
      !(epilogue->activation.is_identity() || is_sound_clamp(epilogue->activation)) ||
      !grid_of(made.operands[grids], made.operands[grids + 1])) {
    return {};
  }
  made.op.result.emplace();
  made.operands.insert(made.operands.end(), result.begin(), result.end());
  Builder& builder = result[0].builder();
  builder.set_origin(made.origin);
  return builder.add(made.op, made.operands);
}

// A product whose int32 sums no scale follows, such as a lone MatMulInteger.
Value raise_sums(Value exact) {
  const std::optional<Made<Op>> product = product_of_steps(before_reshape(exact));
  const Value y = product ? raise_quantized_product(product->op, product->operands) : Value();
  std::optional<Made<op::Quantized>> made = y ? made_by<op::Quantized>(y) : std::nullopt;
  if (!made || !made->op.operands[0]) return {};
  Builder& builder = y.builder();
  const Dims one = Dims::filled(y.rank(), 1);
  made->op.result.emplace();
  made->operands.push_back(
      make::constant(builder, Tensor::from_floats(DType::kF32, one, std::array{1.0})));
  made->operands.push_back(
      make::constant(builder, Tensor::from_ints(DType::kI32, one, std::array<int64_t, 1>{})));
  builder.set_origin(product->origin);
  return make::reshape(builder.add(made->op, made->operands), exact.shape());
}

// ---- Layers

// Takes a last clamp off a chain. What is left of one link is that link's own operator.
Unary split_chain(Made<Op>& made) {
  std::vector<op::Chain::Link>& links = std::get<op::Chain>(made.op).links;
  const auto* last = std::get_if<Unary>(&links.back().fn);
  const size_t registers = made.operands.size() + links.size();
  Unary activation;
  if (links.size() > 1 && last != nullptr && is_sound_clamp(*last) &&
      std::cmp_equal(links.back().a, registers - 2)) {
    activation = *last;
    links.pop_back();
  }
  if (links.size() > 1) return activation;
  const op::Chain::Link link = links[0];
  if (const auto* unary = std::get_if<Unary>(&link.fn)) {
    made = {op::Map{*unary}, {made.operands[link.a]}, made.origin};
  } else {
    made = {op::Binary{std::get<BinaryFn>(link.fn)},
            {made.operands[link.a], made.operands[link.b]},
            made.origin};
  }
  return activation;
}

Value raise_layer(Made<Op> made, Unary activation, Operands result) {
  if (activation.is_identity() && std::holds_alternative<op::Chain>(made.op)) {
    activation = split_chain(made);
  }
  const bool takes_scalars = is_any_of<op::Binary, op::Chain>(made.op);
  if (!takes_scalars &&
      !is_any_of<op::Map, op::Pool, op::Reduce, op::Softmax, op::Resize>(made.op)) {
    return {};
  }
  Gathering node;
  bool varies = false;
  for (const Value operand : made.operands) {
    const std::optional<Dequantized> coded = as_dequantized(operand);
    if (coded && is_byte(coded->integers.dtype()) && coded->grid()) {
      node.take(*coded);
      varies = varies || !coded->is_constant();
    } else if (takes_scalars && scalar_of(operand)) {
      node.take_float(operand);
    } else {
      return {};
    }
  }
  if (!varies) return {};
  result[0].builder().set_origin(made.origin);
  return node.add(made.op, activation, result);
}

Value raise_rounding(const Rewriter& rewriter, const Node& node, Value y, Operands result) {
  const std::optional<Grid> grid = grid_of(result[0], result[1]);
  if (!grid || !is_byte(grid->dtype)) return {};
  if (as_dequantized(y)) return raise_layer({op::Map{}, {y}, node.origin}, {}, result);
  // Another reader needs the floats, and the work is not done twice.
  if (rewriter.uses(y) != 1) return {};
  if (auto product = made_by<op::Quantized>(y)) {
    return with_integer_result(std::move(*product), result);
  }
  const std::optional<Made<Op>> made = maker_of(y);
  if (!made) return {};
  const auto* map = std::get_if<op::Map>(&made->op);
  if (map != nullptr && is_sound_clamp(map->unary) && rewriter.uses(made->operands[0]) == 1) {
    const std::optional<Made<Op>> before = maker_of(made->operands[0]);
    if (const Value layer = before ? raise_layer(*before, map->unary, result) : Value()) {
      return layer;
    }
  }
  return raise_layer(*made, {}, result);
}

}  // namespace

Rule raise_quantized() {
  return [](Rewriter& rewriter, const Node& node, Operands operands) -> Value {
    if (const auto* cast = node.as<op::Cast>(); cast != nullptr && cast->dtype == DType::kI32) {
      return raise_sums(operands[0]);
    }
    if (operands.empty() || operands[0].dtype() != DType::kF32) return {};
    if (epilogue_of(node.op) != nullptr) return raise_quantized_product(node.op, operands);
    if (node.as<op::Quantize>() == nullptr) return {};
    return raise_rounding(rewriter, node, operands[0], operands.subspan(1));
  };
}

}  // namespace twite::rules

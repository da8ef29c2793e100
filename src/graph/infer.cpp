#include "graph/infer.h"

#include <algorithm>

#include "graph/typing.h"
#include "graph/visit.h"

namespace twite {
namespace {

template <class Row>
DType apply_function(const Row& row, DType dtype) {
  if (is_float(dtype) ? row.on_floats == nullptr : row.on_ints == nullptr) {
    fail(Code::kUnsupported, "it does not take ", dtype);
  }
  return row.gives_bool ? DType::kBool : dtype;
}

Shape broadcast_all(const Typing& in) {
  Shape shape = in[0].shape;
  for (size_t i = 1; i < in.count(); ++i) {
    shape = broadcast_together(in.builder(), shape, in[i].shape);
  }
  return shape;
}

void demand_sizes(const Shape& shape, const Typing& in) {
  for (const Size& size : shape) in.at_most(0, size, "a size is negative");
}

void demand_ascending(const Dims& axes, const Type& x) {
  for (int i = 0; i < axes.size(); ++i) {
    Typing::demand_axis(axes[i], x);
    Typing::demand(i == 0 || axes[i - 1] < axes[i], "the axes repeat, or do not ascend");
  }
}

// ---- Elementwise

Type rule(const op::Sizes& op, const Typing& in) {
  in.demand_count(0);
  Typing::demand(!is_float(op.dtype) && element_count(op.shape) == std::ssize(op.elements),
                 "the sizes do not fit their tensor");
  return {op.dtype, to_shape(op.shape)};
}

Type rule(const op::Map& op, const Typing& in) {
  const Type& x = in.only();
  return op.unary.is_identity() ? x : Type{apply_function(row_of(op.unary.fn), x.dtype), x.shape};
}

Type rule(const op::Binary& op, const Typing& in) {
  in.demand_count(2);
  in.demand_same_dtype();
  return {apply_function(row_of(op.fn), in[0].dtype), broadcast_all(in)};
}

Type rule(const op::Select& /*op*/, const Typing& in) {
  in.demand_count(3);
  Typing::demand(in[0].dtype == DType::kBool, "the condition is not bool");
  in.demand_same_dtype(1);
  return {in[1].dtype, broadcast_all(in)};
}

Type rule(const op::Cast& op, const Typing& in) { return {op.dtype, in.only().shape}; }

void check_quantization(int axis, int64_t block, const Typing& in) {
  in.demand_count(3);
  Typing::demand_float(in[1]);
  Typing::demand(is_integer(in[2].dtype), "the zero point is not an integer");
  Typing::demand(in[1].rank() == in[0].rank(), "the scale's rank is not the input's");
  in.same_shape(in[2].shape, in[1].shape, "the zero point does not have the scale's shape");
  Typing::demand(block >= 1, "the block size is below 1");
  if (block > 1) Typing::demand_axis(axis, in[0]);
  for (int i = 0; i < in[0].rank(); ++i) {
    if (in[1].shape[i] == 1) continue;
    in.builder().require({Check::Kind::kEqualOrOne, in[1].shape[i],
                          ceil_div(in[0].shape[i], i == axis ? block : 1),
                          "the scale does not fit the input"});
  }
}

Type rule(const op::Quantize& op, const Typing& in) {
  check_quantization(op.axis, op.block, in);
  return {in[2].dtype, in[0].shape};
}

Type rule(const op::Dequantize& op, const Typing& in) {
  check_quantization(op.axis, op.block, in);
  Typing::demand(in[0].dtype == in[2].dtype, "the zero point's type is not the input's");
  return {in[1].dtype, in[0].shape};
}

Type rule(const op::Chain& op, const Typing& in) {
  Typing::demand(in.count() >= 1 && in.count() <= op::Chain::kMaxOperands && !op.links.empty() &&
                     op.links.size() <= op::Chain::kMaxLinks,
                 "the chain is empty or too long");
  in.demand_same_dtype();
  auto registers = static_cast<int>(in.count());
  for (const op::Chain::Link& link : op.links) {
    const auto* unary = std::get_if<Unary>(&link.fn);
    const DType dtype = unary ? apply_function(row_of(unary->fn), in[0].dtype)
                              : apply_function(row_of(std::get<BinaryFn>(link.fn)), in[0].dtype);
    const int second = unary ? link.a : link.b;
    Typing::demand(dtype == DType::kF32, "a chain is float32 throughout");
    Typing::demand(std::min(link.a, second) >= 0 && std::max(link.a, second) < registers,
                   "a link reads a register that is not written yet");
    ++registers;
  }
  return {DType::kF32, broadcast_all(in)};
}

// ---- Moving data

Type rule(const op::Reshape& op, const Typing& in) {
  const Type& x = in.only();
  demand_sizes(op.shape, in);
  in.equal(product(x.shape), product(op.shape), "the new shape has another number of elements");
  return {x.dtype, op.shape};
}

Type rule(const op::Transpose& op, const Typing& in) {
  const Type& x = in.only();
  const Dims all = Dims::range(x.rank());
  Typing::demand(std::is_permutation(op.order.begin(), op.order.end(), all.begin(), all.end()),
                 "the order is not a permutation of the axes");
  Type result{x.dtype, {}};
  for (int64_t axis : op.order) result.shape.push_back(x.shape[axis]);
  return result;
}

Type rule(const op::Broadcast& op, const Typing& in) {
  const Type& x = in.only();
  Typing::demand(x.shape.size() == op.shape.size(), "the ranks differ");
  demand_sizes(op.shape, in);
  for (size_t i = 0; i < op.shape.size(); ++i) {
    in.builder().require(
        {Check::Kind::kEqualOrOne, x.shape[i], op.shape[i], "the shapes do not broadcast"});
  }
  return {x.dtype, op.shape};
}

Type rule(const op::Slice& op, const Typing& in) {
  const Type& x = in.only();
  Typing::demand(op.start.size() == x.shape.size() && op.step.size() == x.rank() &&
                     op.shape.size() == x.shape.size(),
                 "the slice does not have the input's rank");
  demand_sizes(op.shape, in);
  for (int i = 0; i < x.rank(); ++i) {
    const Size& count = op.shape[i];
    Typing::demand(op.step[i] != 0, "a step is 0");
    if (op.start[i] == 0 && op.step[i] == 1 && count == x.shape[i]) continue;
    const Size reads = min(count, 1);  // An empty slice may start anywhere.
    const Size last = op.start[i] + (count - 1) * op.step[i];
    const bool forwards = op.step[i] > 0;
    in.at_most(0, reads * (forwards ? op.start[i] : last), "the slice starts before the axis");
    in.at_most(reads * ((forwards ? last : op.start[i]) + 1), x.shape[i],
               "the slice runs past the axis");
  }
  return {x.dtype, op.shape};
}

Type rule(const op::Pad& op, const Typing& in) {
  const bool constant = op.mode == op::Pad::Mode::kConstant;
  in.demand_count(constant ? 2 : 1);
  in.demand_same_dtype();
  if (constant) in.equal(product(in[1].shape), 1, "the value to pad with is not one element");
  Type result = in[0];
  Typing::demand(op.begin.size() == result.shape.size() && op.end.size() == result.shape.size(),
                 "the pads do not have the input's rank");
  for (int i = 0; i < result.rank(); ++i) {
    in.at_most(0, op.begin[i], "a pad is negative");
    in.at_most(0, op.end[i], "a pad is negative");
    const Size added = op.begin[i] + op.end[i];
    if (!constant) in.at_most(min(added, 1), result.shape[i], "an empty axis has no edge to pad");
    result.shape[i] = result.shape[i] + added;
  }
  return result;
}

Type rule(const op::Concat& op, const Typing& in) {
  Typing::demand(in.count() >= 1, "there is nothing to join");
  in.demand_same_dtype();
  Type result = in[0];
  Typing::demand_axis(op.axis, result);
  for (size_t part = 1; part < in.count(); ++part) {
    Typing::demand(in[part].rank() == result.rank(), "the ranks differ");
    for (int i = 0; i < result.rank(); ++i) {
      const Size& size = in[part].shape[i];
      if (i != op.axis) in.equal(size, result.shape[i], "the parts differ along another axis");
      if (i == op.axis) {
        result.shape[i] = result.shape[i] + size;
      } else if (size.is_constant()) {
        result.shape[i] = size;
      }
    }
  }
  return result;
}

Shape gathered_shape(int axis, bool elementwise, const Typing& in) {
  const Type& x = in[0];
  const Type& indices = in[1];
  Typing::demand_axis(axis, x);
  Typing::demand(indices.dtype == DType::kI32 || indices.dtype == DType::kI64,
                 "the indices are not int32 or int64");
  if (elementwise) {
    Typing::demand(indices.rank() == x.rank(), "the indices do not have the input's rank");
    for (int i = 0; i < x.rank(); ++i) {
      if (i != axis) in.at_most(indices.shape[i], x.shape[i], "the indices outsize the input");
    }
    return indices.shape;
  }
  Shape shape(x.shape.begin(), x.shape.begin() + axis);
  shape.insert(shape.end(), indices.shape.begin(), indices.shape.end());
  shape.insert(shape.end(), x.shape.begin() + axis + 1, x.shape.end());
  return shape;
}

Type rule(const op::Gather& op, const Typing& in) {
  in.demand_count(2);
  return {in[0].dtype, gathered_shape(op.axis, op.elementwise, in)};
}

Type rule(const op::Scatter& op, const Typing& in) {
  in.demand_count(3);
  Typing::demand(in[2].dtype == in[0].dtype, "the updates do not have the input's element type");
  in.same_shape(in[2].shape, gathered_shape(op.axis, op.elementwise, in),
                "the updates do not fit the indices");
  return in[0];
}

// ---- Along axes

Type rule(const op::Reduce& op, const Typing& in) {
  Type result = in.only();
  demand_ascending(op.axes, result);
  for (int64_t axis : op.axes) result.shape[axis] = 1;
  return result;
}

Type rule(const op::ArgReduce& op, const Typing& in) {
  Type result{DType::kI64, in.only().shape};
  Typing::demand_axis(op.axis, result);
  in.at_most(1, result.shape[op.axis], "the axis is empty");
  result.shape[op.axis] = 1;
  return result;
}

Type rule(const op::Cumulative& op, const Typing& in) {
  Typing::demand_axis(op.axis, in.only());
  Typing::demand(op.reduction == Reduction::kSum || op.reduction == Reduction::kProduct,
                 "only sums and products accumulate");
  return in[0];
}

std::vector<Type> rule(const op::TopK& op, const Typing& in) {
  Type values = in.only();
  Typing::demand_axis(op.axis, values);
  in.at_most(0, op.k, "k is negative");
  in.at_most(op.k, values.shape[op.axis], "k is larger than the axis");
  values.shape[op.axis] = op.k;
  return {values, {DType::kI64, values.shape}};
}

// ---- Sources

Type rule(const op::Iota& op, const Typing& in) {
  in.demand_count(0);
  demand_sizes({op.count}, in);
  return {DType::kI64, {op.count}};
}

Type rule(const op::Random& op, const Typing& in) {
  Typing::demand(in.only() == Type{DType::kI64, {2}}, "the key is not int64 [2]");
  demand_sizes(op.shape, in);
  return {DType::kF32, op.shape};
}

std::vector<Type> rule(const op::NonZero& /*op*/, const Typing& in) {
  return {{DType::kI64, {product(in.only().shape)}}, {DType::kI64, {}}};
}

std::vector<Type> rule(const op::NonMaxSuppression& /*op*/, const Typing& in) {
  in.demand_count(5);
  for (size_t i : {0, 1, 3, 4}) Typing::demand_float(in[i]);
  const Shape& scores = in[1].shape;
  Typing::demand(scores.size() == 3, "the scores are not [batch, classes, boxes]");
  in.same_shape(in[0].shape, {scores[0], scores[2], 4}, "the boxes do not fit the scores");
  Typing::demand(in[2] == Type{DType::kI64, {}} && in[3].rank() == 0 && in[4].rank() == 0,
                 "the limit and the thresholds are not scalars");
  return {{DType::kI64, {product(scores), 3}}, {DType::kI64, {}}};
}

// ---- Composites

Type rule(const op::Softmax& op, const Typing& in) {
  Typing::demand_float(in.only());
  Typing::demand_axis(op.axis, in[0]);
  return in[0];
}

Type rule(const op::Normalize& op, const Typing& in) {
  Typing::demand_float(in.only());
  demand_ascending(op.axes, in[0]);
  return in[0];
}

Type rule(const op::Rotary& /*op*/, const Typing& in) {
  in.demand_count(3);
  in.demand_same_dtype();
  const Type& x = in[0];
  Typing::demand_float(x);
  Typing::demand_axis(0, x);
  in.equal(floor_mod(x.shape.back(), 2), 0, "the last axis has an odd size");
  for (size_t i : {1, 2}) {
    Typing::demand(in[i].rank() == x.rank(), "the ranks differ");
    in.equal(in[i].shape.back(), x.shape.back(), "the angles do not fit the last axis");
    for (int axis = 0; axis < x.rank(); ++axis) {
      in.builder().require({Check::Kind::kEqualOrOne, in[i].shape[axis], x.shape[axis],
                            "the angles do not broadcast"});
    }
  }
  return x;
}

Type rule(const op::Resize& op, const Typing& in) {
  Type result = in.only();
  Dims axes;
  for (const op::Resize::Axis& axis : op.axes) axes.push_back(axis.axis);
  demand_ascending(axes, result);
  for (const op::Resize::Axis& axis : op.axes) {
    Typing::demand(axis.scale >= 0, "a scale is not positive");
    in.at_most(0, axis.size, "a size is negative");
    in.at_most(min(axis.size, 1), result.shape[axis.axis], "an empty axis cannot be resized");
    result.shape[axis.axis] = axis.size;
  }
  return result;
}

bool all_equal(const Shape& sizes, int64_t value) {
  return std::all_of(sizes.begin(), sizes.end(), [&](const Size& size) { return size == value; });
}

// Of two sizes that are taken to be equal, the one that a result should have. The choice does not
// depend on their order, so a pass that regroups operands keeps the types.
bool preferred(const Size& a, const Size& b) {
  if (a != b && prove_equal(a, b) == false) {
    // Then one of them must be 1, as n must beside n + m.
    const bool a_is_more = prove_equal(a, 1) == false;
    if (a_is_more != (prove_equal(b, 1) == false)) return a_is_more;
  }
  if (a.highest_symbol() != b.highest_symbol()) return a.highest_symbol() < b.highest_symbol();
  return a.hash() <= b.hash();
}

}  // namespace

Shape broadcast_together(Builder& builder, const Shape& a, const Shape& b) {
  Typing::demand(a.size() == b.size(), "the ranks differ");
  Shape shape;
  shape.reserve(a.size());
  for (size_t i = 0; i < a.size(); ++i) {
    const bool first = b[i] == 1 || (a[i] != 1 && preferred(a[i], b[i]));
    shape.push_back(first ? a[i] : b[i]);
    builder.require(
        {Check::Kind::kEqualOrOne, first ? b[i] : a[i], shape[i], "the shapes do not broadcast"});
  }
  return shape;
}

std::vector<Type> infer(Builder& builder, const Op& op, std::span<const Type> operands) {
  const Typing in(builder, operands);
  return visit_op(
      [&](const auto& each) -> std::vector<Type> {
        if constexpr (requires { each.first_symbol; }) {
          fail(Code::kInternal, "the builder types the nodes that bind symbols");
        } else {
          return {rule(each, in)};
        }
      },
      op);
}

bool does_nothing(const Op& op, std::span<const Type> operands, const Type& result) {
  if (operands.empty() || result != operands[0]) return false;
  if (const auto* map = std::get_if<op::Map>(&op)) return map->unary.is_identity();
  if (const auto* transpose = std::get_if<op::Transpose>(&op)) {
    return transpose->order == Dims::range(result.rank());
  }
  if (const auto* slice = std::get_if<op::Slice>(&op)) {
    return all_equal(slice->start, 0) && slice->step == Dims::filled(result.rank(), 1);
  }
  if (const auto* reduce = std::get_if<op::Reduce>(&op)) return reduce->axes.empty();
  if (const auto* resize = std::get_if<op::Resize>(&op)) return resize->axes.empty();
  return std::holds_alternative<op::Cast>(op) || std::holds_alternative<op::Reshape>(op) ||
         std::holds_alternative<op::Broadcast>(op) || std::holds_alternative<op::Pad>(op) ||
         std::holds_alternative<op::Concat>(op);
}

}  // namespace twite

// Moves each Dequantize down past the operators that only move or pick elements, which then run on
// the integers. That brings it to the product or the Quantize that reads it, and keeps weights and
// embedding tables small whatever the file does to them.
#include "passes/dequantized.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

using Sunk = std::optional<Dequantized>;

// Each `sunk_past` gives the result of an operator whose first operand is x.
Sunk sunk_past(const op::Slice& op, const Dequantized& x) {
  Builder& builder = x.integers.builder();
  op::Slice entries = op;
  for (int axis = 0; axis < x.scale.rank(); ++axis) {
    if (x.scale.size(axis) == 1) {
      entries.start[axis] = 0;
      entries.step[axis] = 1;
      entries.shape[axis] = 1;
    } else if (x.op.block > 1 && axis == x.op.axis) {
      if (op.step[axis] != 1 || floor_mod(op.start[axis], x.op.block) != 0) return std::nullopt;
      entries.start[axis] = floor_div(op.start[axis], x.op.block);
      entries.shape[axis] = ceil_div(op.shape[axis], x.op.block);
    } else if (x.scale.size(axis) != x.integers.size(axis)) {
      return std::nullopt;
    }
  }
  return Dequantized{x.op, builder.add(op, {x.integers}), builder.add(entries, {x.scale}),
                     builder.add(entries, {x.zero_point})};
}

Sunk sunk_past(const op::Gather& op, const Dequantized& x, Value indices) {
  Builder& builder = x.integers.builder();
  if (x.is_uniform()) return x.with(builder.add(op, {x.integers, indices}));
  if (op.elementwise || !constant_dims(x.scale.shape()) || !x.integers.size(op.axis).constant()) {
    return std::nullopt;
  }
  Dequantized rows{x.op, builder.add(op, {x.integers, indices})};
  if (x.op.block > 1 && x.op.axis > op.axis) rows.op.axis += indices.rank() - 1;
  if (x.op.block > 1 && x.op.axis == op.axis) {
    const Value count = make::size(builder, x.integers.size(op.axis));
    indices = make::binary(BinaryFn::kMod, make::cast(indices, DType::kI64), count) /
              make::size(builder, x.op.block);
    rows.op = {};
  }
  const auto entries = [&](Value all) {
    if (all.size(op.axis) != 1) return builder.add(op, {all, indices});
    Shape shape = all.shape();
    shape.insert(shape.erase(shape.begin() + op.axis), static_cast<size_t>(indices.rank()), 1);
    return reshape_in_place(all, shape);
  };
  rows.scale = entries(x.scale);
  rows.zero_point = entries(x.zero_point);
  return rows;
}

Sunk sunk_past(const op::Pad& op, const Dequantized& x, Operands operands) {
  if (!x.is_uniform()) return std::nullopt;
  std::vector<Value> coded{x.integers};
  if (op.mode == op::Pad::Mode::kConstant) {
    if (scalar_of(operands[1]) != 0.0F) return std::nullopt;
    coded.push_back(x.zero_point);
  }
  return x.with(x.integers.builder().add(op, coded));
}

// Parts on one grid share it. Weights bring their own scales, as the gates of a recurrent layer do.
Sunk sunk_past(const op::Concat& op, const Dequantized& first, Operands operands) {
  Builder& builder = first.integers.builder();
  std::vector<Dequantized> parts;
  std::vector<Value> integers;
  for (const Value operand : operands) {
    const Sunk part = as_dequantized(operand);
    if (!part || part->integers.dtype() != first.integers.dtype()) return std::nullopt;
    parts.push_back(*part);
    integers.push_back(part->integers);
  }
  const std::optional<Grid> grid = first.grid();
  if (grid && std::ranges::all_of(parts, [&](const auto& part) { return part.grid() == grid; })) {
    return first.with(builder.add(op, integers));
  }
  std::vector<Value> scales;
  std::vector<Value> zero_points;
  for (const Dequantized& part : parts) {
    Shape shape = first.scale.shape();
    shape[op.axis] = part.scale.size(op.axis);
    if (builder.depends_on_data(part.integers) || part.scale.shape() != shape ||
        part.op.axis != first.op.axis || part.op.block != first.op.block ||
        (part.op.block > 1 && part.op.axis == op.axis)) {
      return std::nullopt;
    }
    shape[op.axis] = part.integers.size(op.axis);
    scales.push_back(make::broadcast(part.scale, shape));
    zero_points.push_back(make::broadcast(part.zero_point, shape));
  }
  return Dequantized{first.op, builder.add(op, integers), builder.add(op, scales),
                     builder.add(op, zero_points)};
}

// Whether each element of the result is one of the operand's.
bool only_picks(const Node& node) {
  if (const auto* pool = node.as<op::Pool>()) return pool->kind == op::Pool::Kind::kMax;
  const auto* resize = node.as<op::Resize>();
  return resize != nullptr && resize->filter == op::Resize::Filter::kNearest &&
         !resize->antialias && resize->coordinates != op::Resize::Coordinates::kCropAndResize;
}

Sunk sunk_past(const Node& node, const Dequantized& x, Operands operands) {
  Builder& builder = x.integers.builder();
  if (const auto* reshape = node.as<op::Reshape>()) return x.reshaped(reshape->shape);
  if (const auto* transpose = node.as<op::Transpose>()) return x.transposed(transpose->order);
  if (const auto* slice = node.as<op::Slice>()) return sunk_past(*slice, x);
  if (const auto* gather = node.as<op::Gather>()) return sunk_past(*gather, x, operands[1]);
  if (const auto* pad = node.as<op::Pad>()) return sunk_past(*pad, x, operands);
  if (const auto* concat = node.as<op::Concat>()) return sunk_past(*concat, x, operands);
  if (node.as<op::Broadcast>() != nullptr && x.is_uniform()) {
    return x.with(builder.add(node.op, {x.integers}));
  }
  // Between two conversions on one grid, these are layers that round nothing.
  if (only_picks(node) && is_byte(x.integers.dtype()) && x.grid()) {
    const Value picked = builder.add(node.op, operands);
    return x.with(builder.add(op::Quantize{}, {picked, x.scale, x.zero_point}));
  }
  return std::nullopt;
}

// What a Dequantize gives, if its integers only restate others with the opposite signedness.
Value before_sign_change(Operands operands) {
  const auto rounded = made_by<op::Quantize>(operands[0]);
  const Sunk source = rounded ? as_dequantized(rounded->operands[0]) : std::nullopt;
  if (!source) return {};
  const std::optional<Grid> grid = grid_of(operands[1], operands[2]);
  const bool is_same = have_same_levels(source->grid(), grid) &&
                       grid_of(rounded->operands[1], rounded->operands[2]) == grid;
  return is_same ? rounded->operands[0] : Value();
}

}  // namespace

Rule sink_dequantize() {
  return [](Rewriter& /*rewriter*/, const Node& node, Operands operands) -> Value {
    if (node.as<op::Dequantize>() != nullptr) return before_sign_change(operands);
    const Sunk x = operands.empty() ? std::nullopt : as_dequantized(operands[0]);
    if (!x) return {};
    if (node.as<op::Quantize>() != nullptr) {
      const std::optional<Grid> grid = x->grid();
      return grid && grid == grid_of(operands[1], operands[2]) ? x->integers : Value();
    }
    const Sunk result = sunk_past(node, *x, operands);
    return result ? result->add() : Value();
  };
}

}  // namespace twite::rules

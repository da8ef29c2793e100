#include "passes/dequantized.h"

#include <cmath>

namespace twite {
namespace {

// Neighbouring axes, or parts of a blocked one, along all or none of which the scale varies.
struct ScaleRun {
  int64_t length;
  bool varies;
};

// Innermost first. Absent if a last block is short.
std::optional<std::vector<ScaleRun>> scale_runs(const op::Dequantize& op, const Dims& shape,
                                                const Dims& entries) {
  std::vector<ScaleRun> runs;
  const auto append_run = [&](int64_t length, bool varies) {
    if (length == 1) return;
    if (runs.empty() || runs.back().varies != varies) runs.push_back({1, varies});
    runs.back().length *= length;
  };
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    const int64_t block = axis == op.axis ? op.block : 1;
    const int64_t shared = entries[axis] == 1 ? shape[axis] : block;
    if (shared * entries[axis] != shape[axis]) return std::nullopt;
    append_run(shared, false);
    append_run(entries[axis], true);
  }
  return runs;
}

// The scale's shape for a tensor of `shape` with these runs. It sets the blocks of `op`.
std::optional<Dims> scale_shape(const std::vector<ScaleRun>& runs, const Dims& shape,
                                op::Dequantize& op) {
  op = {};
  Dims entries = Dims::filled(shape.size(), 1);
  auto run = runs.begin();
  int64_t left = run->length;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    int64_t shared = 1;
    for (int64_t rest = shape[axis]; rest > 1;) {
      if (left == 1) left = (++run)->length;
      const int64_t taken = std::min(rest, left);
      if (std::max(rest, left) % taken != 0) return std::nullopt;
      if (!run->varies && entries[axis] > 1) return std::nullopt;
      (run->varies ? entries[axis] : shared) *= taken;
      rest /= taken;
      left /= taken;
    }
    if (shared == 1 || entries[axis] == 1) continue;
    if (op.block > 1) return std::nullopt;
    op = {axis, shared};
  }
  return entries;
}

// Bytes with a float64 scale of 1, as float32. Absent for anything else.
Value whole_steps(Value x) {
  std::optional<Dequantized> steps = as_dequantized(x);
  const ConstantPtr scale = steps ? constant_of(steps->scale) : nullptr;
  if (!scale || !is_byte(steps->integers.dtype())) return {};
  const std::vector<double> ones = scale->load().to_floats();
  if (!std::ranges::all_of(ones, [](double one) { return one == 1; })) return {};
  steps->scale =
      make::constant(x.builder(), Tensor::from_floats(DType::kF32, scale->shape(), ones));
  return steps->add();
}

}  // namespace

bool Dequantized::is_constant() const {
  return constant_of(integers) && constant_of(scale) && constant_of(zero_point);
}

bool Dequantized::varies_only_along(int axis) const {
  return op.block == 1 && product(scale.shape()) == scale.size(axis);
}

std::optional<Grid> Dequantized::grid() const { return grid_of(scale, zero_point); }

Dequantized Dequantized::with(Value others) const {
  const Shape ones(static_cast<size_t>(others.rank()), 1);
  return {{}, others, reshape_in_place(scale, ones), reshape_in_place(zero_point, ones)};
}

Dequantized Dequantized::transposed(const Dims& order) const {
  const Value moved = make::transpose(integers, order);
  if (is_uniform()) return with(moved);
  const int axis = op.block > 1 ? static_cast<int>(inverse_permutation(order)[op.axis]) : 0;
  return {
      {axis, op.block}, moved, make::transpose(scale, order), make::transpose(zero_point, order)};
}

std::optional<Dequantized> Dequantized::reshaped(const Shape& shape) const {
  if (shape == integers.shape()) return *this;
  if (is_uniform()) return with(reshape_in_place(integers, shape));
  const std::optional<Dims> from = constant_dims(integers.shape());
  const std::optional<Dims> entries = constant_dims(scale.shape());
  const std::optional<Dims> to = constant_dims(shape);
  if (!from || !entries || !to || element_count(*from) == 0) return std::nullopt;
  const auto runs = scale_runs(op, *from, *entries);
  op::Dequantize blocks;
  const std::optional<Dims> laid_out = runs ? scale_shape(*runs, *to, blocks) : std::nullopt;
  if (!laid_out) return std::nullopt;
  return Dequantized{blocks, reshape_in_place(integers, shape),
                     reshape_in_place(scale, to_shape(*laid_out)),
                     reshape_in_place(zero_point, to_shape(*laid_out))};
}

std::optional<Dequantized> as_dequantized(Value value) {
  const auto made = made_by<op::Dequantize>(value);
  if (!made) return std::nullopt;
  Dequantized seen{made->op, made->operands[0], made->operands[1], made->operands[2]};
  if (seen.op.block == 1 || seen.scale.size(seen.op.axis) == 1) seen.op = {};
  return seen;
}

std::optional<Grid> grid_of(Value scale, Value zero_point) {
  constexpr int kMostBits = 16;
  const std::optional<Grid> grid = grid_of(scale.builder().graph(), scale.id(), zero_point.id());
  const bool sound = grid && dtype_bits(grid->dtype) <= kMostBits && grid->scale > 0 &&
                     std::isnormal(grid->scale) &&
                     std::isfinite(std::ldexp(grid->scale, kMostBits));
  return sound ? grid : std::nullopt;
}

bool have_same_levels(const std::optional<Grid>& a, const std::optional<Grid>& b) {
  return a && b && a->scale == b->scale && dtype_bits(a->dtype) == dtype_bits(b->dtype) &&
         a->zero_point - range_of(*a, {}).low == b->zero_point - range_of(*b, {}).low;
}

ConstantPtr real_constant_of(Value value) {
  const std::optional<Dequantized> coded = as_dequantized(value);
  if (!coded) return constant_of(value);
  if (!coded->is_constant() || value.dtype() != DType::kF32) return nullptr;
  return dequantized_constant(constant_of(coded->integers), constant_of(coded->scale)->load(),
                              constant_of(coded->zero_point)->load(), coded->op.axis,
                              coded->op.block);
}

std::optional<Made<Op>> product_of_steps(Value sums) {
  std::optional<Made<Op>> product = sums.dtype() == DType::kF64 ? maker_of(sums) : std::nullopt;
  const Epilogue* epilogue = product ? epilogue_of(product->op) : nullptr;
  if (epilogue == nullptr || product->operands.size() != 2 || !epilogue->activation.is_identity()) {
    return std::nullopt;
  }
  for (Value& operand : product->operands) {
    operand = whole_steps(operand);
    if (!operand) return std::nullopt;
  }
  return product;
}

Value before_reshape(Value x) {
  const auto reshape = made_by<op::Reshape>(x);
  return reshape ? reshape->operands[0] : x;
}

Value reshape_in_place(Value x, const Shape& shape) {
  const ConstantPtr constant = constant_of(x);
  const std::optional<Dims> dims = constant_dims(shape);
  if (!constant || !dims || *dims == constant->shape()) return make::reshape(x, shape);
  return x.builder().add_constant(reshaped_constant(constant, *dims));
}

}  // namespace twite

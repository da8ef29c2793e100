// Operators that read or write elements at computed places.
#include "formats/lowering/along_axis.h"
#include "formats/lowering/formulas.h"
#include "formats/lowering/shapes.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

using Combine = op::Scatter::Combine;

Value index_input(const Call& call, size_t index, int least_rank = 0) {
  const Value indices = call.input(index, least_rank);
  expect(is_integer(indices.dtype()), "its input ", index, " must be integers, not ",
         indices.dtype());
  return make::cast(indices, DType::kI64);
}

// Each element counts in its own mean. That of integers is rounded down.
Value scatter_mean(op::Scatter scatter, Value x, Value indices, Value updates) {
  expect(x.dtype() != DType::kBool && x.dtype() == updates.dtype(), "there is no mean of ",
         x.dtype(), " and ", updates.dtype());
  scatter.combine = Combine::kAdd;
  const auto wide = [](Value v) {
    return is_float(v.dtype()) ? widened(v) : make::cast(v, DType::kI64);
  };
  Value sum = x.builder().add(scatter, {wide(x), indices, wide(updates)});
  const Value one = make::scalar_like(sum, 1);
  const Value count = x.builder().add(
      scatter, {make::broadcast(one, x.shape()), indices, make::broadcast(one, updates.shape())});
  if (!is_float(x.dtype())) sum = sum - make::binary(BinaryFn::kMod, sum, count);
  return make::cast(sum / count, x.dtype());
}

Value scatter_updates(const Call& call, op::Scatter scatter, Value x, Value indices) {
  if (call.text("reduction", "none") == "mean")
    return scatter_mean(scatter, x, indices, call.input(2));
  scatter.combine = call.choice<Combine>("reduction", {{"none", Combine::kReplace},
                                                       {"add", Combine::kAdd},
                                                       {"mul", Combine::kMul},
                                                       {"min", Combine::kMin},
                                                       {"max", Combine::kMax}});
  return call.builder().add(scatter, {x, indices, call.input(2)});
}

Results gather(const Call& call) {
  return {make::gather(call.input(0, 1), call.input(1), call.integer("axis", 0))};
}

Results gather_elements(const Call& call) {
  const Value x = call.input(0, 1);
  return {call.builder().add(op::Gather{call.axis(x.rank(), 0), true}, {x, call.input(1)})};
}

Results scatter_elements(const Call& call) {
  const Value x = call.input(0, 1);
  return {scatter_updates(call, {call.axis(x.rank(), 0), true}, x, call.input(1))};
}

Results gather_nd(const Call& call) {
  const Value x = call.input(0, 1);
  const Value tuples = index_input(call, 1, 1);
  const int64_t batch_axes = call.integer("batch_dims", 0);
  expect(batch_axes >= 0 && batch_axes < std::min(x.rank(), tuples.rank()),
         "batch_dims = ", batch_axes, " must be below both ranks");
  const Merged merged = merge_indexed_axes(x, tuples, static_cast<int>(batch_axes));
  return {make::gather(merged.x, merged.indices, 0)};
}

Results scatter_nd(const Call& call) {
  const Value x = call.input(0, 1);
  const Merged merged = merge_indexed_axes(x, index_input(call, 1, 1), 0);
  return {make::reshape(scatter_updates(call, {}, merged.x, merged.indices), x.shape())};
}

Results one_hot(const Call& call) {
  Builder& builder = call.builder();
  const Size depth =
      builder.sizes_in(make::cast(call.scalar_input(1), DType::kI64), "the depth")[0];
  const Value values = make::reshape(call.input(2), {2});
  Value indices = make::cast(call.input(0), DType::kI64);
  const int rank = indices.rank() + 1;
  const int axis = call.axis(rank, -1);
  if (call.opset() >= 11) {
    const Value negative = make::binary(BinaryFn::kLess, indices, make::size(builder, 0));
    indices = make::select(negative, indices + make::size(builder, depth), indices);
  }
  const Value hot = make::binary(BinaryFn::kEqual, make::unsqueeze(indices, {axis}),
                                 positions(builder, depth, axis, rank));
  return {make::select(hot, make::slice(values, 0, 1, 1), make::slice(values, 0, 0, 1))};
}

Results trilu(const Call& call) {
  Builder& builder = call.builder();
  const Value x = call.input(0, 2);
  const Value limit = call.optional_input(1) ? call.scalar_input(1) : make::size(builder, 0);
  return {triangle_of(x, limit, call.flag("upper", true))};
}

Results reverse_sequence(const Call& call) {
  return {reversed_prefixes(call.input(0, 2), index_input(call, 1),
                            make::axis_in(call.integer("batch_axis", 1), 2),
                            make::axis_in(call.integer("time_axis", 0), 2))};
}

constexpr Operator kIndexingOperators[] = {
    {"Gather", gather, 2, "axis"},
    {"GatherElements", gather_elements, 2, "axis"},
    {"GatherND", gather_nd, 2, "batch_dims"},
    {"OneHot", one_hot, 3, "axis"},
    {"ReverseSequence", reverse_sequence, 2, "batch_axis time_axis"},
    {"Scatter", scatter_elements, 3, "axis"},
    {"ScatterElements", scatter_elements, 3, "axis reduction=none|add|mul|min|max|mean"},
    {"ScatterND", scatter_nd, 3, "reduction=none|add|mul|min|max|mean"},
    {"Trilu", trilu, 2, "upper"},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace twite::onnx

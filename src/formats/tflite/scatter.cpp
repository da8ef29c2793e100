// Operators that put elements at computed places.
#include <limits>

#include "formats/lowering/formulas.h"
#include "formats/lowering/interpolation.h"
#include "formats/lowering/selection.h"
#include "formats/lowering/shapes.h"
#include "formats/tflite/call.h"

namespace twite::tflite {
namespace {

using Combine = op::Scatter::Combine;

Value long_indices(const Call& call, size_t index) {
  return make::cast(call.indices(index), DType::kI64);
}

Size one_size(const Call& call, size_t index, const char* what) {
  const Shape sizes = call.sizes(index, what);
  expect(sizes.size() == 1, what, " must be one number, not ", sizes.size());
  return sizes[0];
}

Results scatter_nd(const Call& call) {
  const Value updates = call.raw(1);
  const bool on_bools = updates.dtype() == DType::kBool;
  const Shape shape = call.sizes(2, "the shape");
  const auto [zeros, places] = merge_indexed_axes(
      make::broadcast(make::scalar_like(updates, 0), shape), long_indices(call, 0), 0);
  const op::Scatter scatter{.combine = on_bools ? Combine::kMax : Combine::kAdd};
  return {make::reshape(call.builder().add(scatter, {zeros, places, updates}), shape)};
}

Results sparse_to_dense(const Call& call) {
  Value tuples = long_indices(call, 0);
  if (tuples.rank() < 2) tuples = make::reshape(tuples, {product(tuples.shape()), 1});
  const Shape shape = call.sizes(1, "the shape");
  call.builder().require_equal(tuples.size(-1), std::ssize(shape),
                               "an index does not fit the shape");
  const auto [dense, places] =
      merge_indexed_axes(make::broadcast(make::reshape(call.raw(3), {}), shape), tuples, 0);
  const Value values = make::broadcast(call.raw(2, 0, 1), places.shape());
  return {make::reshape(call.builder().add(op::Scatter{}, {dense, places, values}), shape)};
}

// ---- Segments

// The result of a segment that has no element.
Value empty_segment(Value x, Combine combine) {
  if (combine == Combine::kAdd || combine == Combine::kMul) {
    return make::scalar_like(x, combine == Combine::kMul ? 1 : 0);
  }
  if (x.dtype() != DType::kF32 && x.dtype() != DType::kI32) {
    fail(Code::kUnsupported, "it takes float32 and int32, not ", x.dtype());
  }
  const double most = is_float(x.dtype()) ? double{std::numeric_limits<float>::max()} : INT32_MAX;
  const double least = is_float(x.dtype()) ? -most : INT32_MIN;
  return make::scalar_like(x, combine == Combine::kMin ? most : least);
}

// What has a negative id goes to a further segment in front, which is dropped.
Value segments(Value x, Value ids, const Size& count, Combine combine) {
  expect(ids.rank() <= x.rank(), "its ids, ", ids.type(), ", do not fit ", x.type());
  Shape shape = sizes_between(x, ids.rank(), x.rank());
  shape.insert(shape.begin(), count + 1);
  const Value all =
      x.builder().add(op::Scatter{.combine = combine},
                      {make::broadcast(empty_segment(x, combine), shape), at_least(ids + 1, 0), x});
  return make::slice(all, 0, 1, count);
}

Results segment_sum(const Call& call) {
  const Value ids = make::reshape(long_indices(call, 1), {call.raw(0, 1).size(0)});
  const Value count = at_least(make::reduce(ids + 1, Reduction::kMax, {0}), 0);
  Builder& builder = call.builder();
  const bool known = builder.try_evaluate(count).has_value();
  const Size size = (known ? builder.sizes_in(count, "the ids") : builder.measure(count))[0];
  return {segments(call.input(0), checked_indices(ids, size, false), size, Combine::kAdd)};
}

template <Combine How>
Results unsorted_segments(const Call& call) {
  return {segments(call.input(0), long_indices(call, 1), one_size(call, 2, "num_segments"), How)};
}

// ---- Patterns

Results one_hot(const Call& call) {
  const Value indices = long_indices(call, 0);
  const int rank = indices.rank() + 1;
  const int axis = make::axis_in(call.integer(0), rank);
  const Value hot =
      make::binary(BinaryFn::kEqual, make::unsqueeze(indices, {axis}),
                   positions(call.builder(), one_size(call, 1, "the depth"), axis, rank));
  return {make::select(hot, make::reshape(call.raw(2), {}), make::reshape(call.raw(3), {}))};
}

// `diagonal` has the length of the matrices' shorter side.
Value with_diagonal(Value others, const Size& rows, const Size& columns, Value diagonal) {
  Builder& builder = diagonal.builder();
  builder.require_equal(diagonal.size(-1), min(rows, columns), "the diagonal has the wrong length");
  const Value row = positions(builder, rows, 0, 2);
  const Value on_it = make::binary(BinaryFn::kEqual, row, positions(builder, columns, 1, 2));
  return make::select(on_it, make::gather(diagonal, clamped(row, diagonal.size(-1)), -1), others);
}

Results matrix_diag(const Call& call) {
  const Value diagonal = call.raw(0, 1);
  const Size size = diagonal.size(-1);
  return {with_diagonal(make::scalar_like(diagonal, 0), size, size, diagonal)};
}

Results matrix_set_diag(const Call& call) {
  const Value x = call.raw(0, 2);
  return {with_diagonal(x, x.size(-2), x.size(-1), call.raw(1, x.rank() - 1, x.rank() - 1))};
}

// validate_indices asks for a check of their order, which LiteRT does not make either.
constexpr Operator kScatterOperators[] = {
    {"MATRIX_DIAG", matrix_diag, 1},
    {"MATRIX_SET_DIAG", matrix_set_diag, 2},
    {"ONE_HOT", one_hot, 4, 61, 1},
    {"SCATTER_ND", scatter_nd, 3},
    {"SEGMENT_SUM", segment_sum, 2},
    {"SPARSE_TO_DENSE", sparse_to_dense, 4, 50, 1},
    {"UNSORTED_SEGMENT_MAX", unsorted_segments<Combine::kMax>, 3},
    {"UNSORTED_SEGMENT_MIN", unsorted_segments<Combine::kMin>, 3},
    {"UNSORTED_SEGMENT_PROD", unsorted_segments<Combine::kMul>, 3},
    {"UNSORTED_SEGMENT_SUM", unsorted_segments<Combine::kAdd>, 3},
};

}  // namespace

std::span<const Operator> scatter_operators() { return kScatterOperators; }

}  // namespace twite::tflite

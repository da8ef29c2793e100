// Operators that choose some of the elements. How many may depend on the data.
#include <array>
#include <limits>

#include "formats/lowering/selection.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

Results top_k(const Call& call) {
  const Value x = call.input(0, 1);
  const Shape k = call.is_attribute("k", 1) ? Shape{call.integer("k")} : call.sizes(1, "k");
  expect(k.size() == 1, "k must be one number, not ", k.size());
  const op::TopK top{call.axis(x.rank(), -1), k[0], call.flag("largest", true)};
  return call.builder().add_many(top, {&x, 1});
}

Results non_zero(const Call& call) {
  const Value x = call.input(0);
  const Value row = make::unsqueeze(nonzero_positions(x), {0});
  if (x.rank() == 0) return {make::slice(row, 0, 0, 0)};
  return {make::concat(coordinates_of(row, x.shape()), 0)};
}

Results compress(const Call& call) {
  Value x = call.input(0, 1);
  if (!call.has("axis")) x = make::reshape(x, {product(x.shape())});
  const int axis = call.axis(x.rank(), 0);
  const Value condition = call.input(1, 1, 1);
  const Value within = make::slice(condition, 0, 0, min(condition.size(0), x.size(axis)));
  return {make::gather(x, nonzero_positions(within), axis)};
}

// From (centre, extent) to two corners. Overlaps do not depend on which of x and y comes first.
Value corners_of(Value boxes) {
  boxes.builder().require_equal(boxes.size(2), 4, "a box must have four numbers");
  const Value centre = make::slice(boxes, 2, 0, 2);
  const Value half = make::slice(boxes, 2, 2, 2) * 0.5;
  return make::concat(std::array{centre - half, centre + half}, 2);
}

Results non_max_suppression(const Call& call) {
  const auto setting = [&](size_t index, DType dtype, double fallback) {
    return call.optional_input(index) ? call.scalar_input(index)
                                      : make::scalar(call.builder(), dtype, fallback);
  };
  const Value boxes = call.input(0, 3, 3);
  const std::array operands{call.flag("center_point_box") ? corners_of(boxes) : boxes,
                            call.input(1), setting(2, DType::kI64, 0), setting(3, DType::kF32, 0),
                            setting(4, DType::kF32, -std::numeric_limits<double>::infinity())};
  return {counted_rows(call.builder(), op::NonMaxSuppression{}, operands)};
}

Results unique(const Call& call) {
  Value x = call.input(0);
  if (!call.has("axis")) x = make::reshape(x, {product(x.shape())});
  const int axis = call.axis(x.rank(), 0);
  const auto [first, inverse, counts] =
      groups_along(x, axis, call.flag("sorted", true) ? GroupOrder::kSorted : GroupOrder::kAsMet);
  return {make::gather(x, first, axis), first, inverse, counts};
}

constexpr Operator kSelectionOperators[] = {
    {"Compress", compress, 2, "axis"},
    {"NonMaxSuppression", non_max_suppression, 5, "center_point_box=0|1"},
    {"NonZero", non_zero, 1},
    {"TopK", top_k, 2, "axis k largest sorted"},
    {"Unique", unique, 1, "axis sorted"},
};

}  // namespace

std::span<const Operator> selection_operators() { return kSelectionOperators; }

}  // namespace twite::onnx

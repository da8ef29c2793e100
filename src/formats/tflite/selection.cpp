// Operators that search, order or run along an axis.
#include "formats/lowering/selection.h"

#include <algorithm>
#include <bit>

#include "formats/lowering/along_axis.h"
#include "formats/lowering/interpolation.h"
#include "formats/tflite/call.h"

namespace twite::tflite {
namespace {

Results top_k(const Call& call) {
  const Value x = call.raw(0, 1);
  const Shape k = call.sizes(1, "k");
  expect(k.size() == 1, "k must be one number, not ", k.size());
  const Results top = call.builder().add_many(op::TopK{x.rank() - 1, k[0]}, {&x, 1});
  return {top[0], make::cast(top[1], call.output_info(1).dtype)};
}

Results unique_elements(const Call& call) {
  const Value x = call.raw(0, 1, 1);
  const Groups groups = groups_along(x, 0, GroupOrder::kAsMet);
  return {make::gather(x, groups.first, 0), make::cast(groups.inverse, call.output_info(1).dtype)};
}

Results where(const Call& call) {
  const Value x = call.raw(0, 1);
  return {make::concat(coordinates_of(make::unsqueeze(nonzero_positions(x), {1}), x.shape()), 1)};
}

// For each element of x, how many of the ascending `list` are not above it. A binary search.
Value count_not_above(Value list, Value x) {
  Builder& builder = x.builder();
  const int64_t length = builder.constant_size(list.size(0), "the length of a sorted list");
  Value count = make::broadcast(make::size(builder, 0), x.shape());
  for (auto step = std::bit_floor(static_cast<uint64_t>(length)); step > 0; step /= 2) {
    const Value more = clamped(count + static_cast<double>(step), length + 1);
    count = make::select(make::binary(BinaryFn::kLess, x, make::gather(list, more - 1, 0)), count,
                         more);
  }
  return count;
}

Results bucketize(const Call& call) {
  const std::vector<float> bounds = call.options().floats(0);
  expect(std::ranges::is_sorted(bounds), "its boundaries do not ascend");
  Tensor list(DType::kF32, {std::ssize(bounds)});
  std::ranges::copy(bounds, list.as<float>());
  const DType dtype = call.raw(0).dtype() == DType::kF64 ? DType::kF64 : DType::kF32;
  const Value buckets = count_not_above(make::cast(make::constant(call.builder(), list), dtype),
                                        make::cast(call.raw(0), dtype));
  return {make::cast(buckets, DType::kI32)};
}

// (what to look up, the ascending keys, their rows). A key that is missing gives zeros.
Results hashtable_lookup(const Call& call) {
  const Value wanted = call.raw(0, 1, 1);
  const Value keys = call.raw(1, 1, 1);
  const Value rows = call.raw(2, 1);
  call.builder().require_equal(keys.size(0), rows.size(0), "there is not one row for each key");
  const Value places = at_least(count_not_above(keys, wanted) - 1, 0);
  const Value hits = make::binary(BinaryFn::kEqual, make::gather(keys, places, 0), wanted);
  return {zero_unless(make::along_axis(hits, 0, rows.rank()), make::gather(rows, places, 0)),
          make::cast(hits, DType::kU8)};
}

Results cumulative_sum(const Call& call) {
  const Value x = call.input(0, 1);
  const int axis = make::axis_in(call.known_int(1, "the axis"), x.rank());
  return {
      call.builder().add(op::Cumulative{Reduction::kSum, axis, call.flag(0), call.flag(1)}, {x})};
}

Results reverse_sequence(const Call& call) {
  const Value x = call.raw(0, 2);
  return {reversed_prefixes(x, call.indices(1), make::axis_in(call.integer(1), x.rank()),
                            make::axis_in(call.integer(0), x.rank()))};
}

Results local_response_normalization(const Call& call) {
  const int64_t radius = call.integer(0);
  expect(radius >= 0, "its radius is ", radius);
  return {local_response(call.floats(0, 4, 4), 3, radius * 2 + 1, call.real(2), call.real(1),
                         call.real(3))};
}

constexpr Operator kSelectionOperators[] = {
    {"BUCKETIZE", bucketize, 1, 115, 1},
    {"CUMSUM", cumulative_sum, 2, 102, 2},
    {"HASHTABLE_LOOKUP", hashtable_lookup, 3},
    {"LOCAL_RESPONSE_NORMALIZATION", local_response_normalization, 1, 13, 4},
    {"REVERSE_SEQUENCE", reverse_sequence, 2, 87, 2},
    {"TOPK_V2", top_k, 2},
    {"UNIQUE", unique_elements, 1, 80, 1},
    {"WHERE", where, 1},
};

}  // namespace

std::span<const Operator> selection_operators() { return kSelectionOperators; }

}  // namespace twite::tflite

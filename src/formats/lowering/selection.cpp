#include "formats/lowering/selection.h"

#include <array>

#include "graph/flow.h"
#include "graph/make.h"

namespace twite::lowering {
namespace {

// The places of a vector's elements, from the least up. Equal ones keep their order.
Value ascending_order(Value x) {
  return x.builder().add_many(op::TopK{0, x.size(0), false}, {&x, 1})[1];
}

Value inverse_order(Value order) {
  Builder& builder = order.builder();
  return builder.add(op::Scatter{}, {order, order, make::iota(builder, order.size(0))});
}

// The order of a matrix's rows as in a dictionary: a stable sort by each column, from the last.
Value row_order(Value rows) {
  Builder& builder = rows.builder();
  const Value unsorted = make::iota(builder, rows.size(0));
  const Value columns = make::size(builder, rows.size(1));
  return make::loop(builder, columns, {}, {&unsorted, 1}, [&](const make::Trip& trip) {
    const Value column = make::gather(rows, columns - trip.number - 1, 1);
    const Value order = trip.carried[0];
    return make::TripResults{
        {make::gather(order, ascending_order(make::gather(column, order, 0)), 0)}};
  })[0];
}

}  // namespace

Value counted_rows(Builder& builder, Op op, std::span<const Value> operands) {
  const std::vector<Value> results = builder.add_many(std::move(op), operands);
  if (const auto known = builder.tracked(results[1])) {
    return make::slice(results[0], 0, 0, (*known)[0]);
  }
  const int64_t most = std::clamp<int64_t>(results[0].size(0).bounds().high, 0, kMaxSymbolValue);
  return make::slice(results[0], 0, 0, builder.measure(results[1], {0, most})[0]);
}

Value nonzero_positions(Value x) { return counted_rows(x.builder(), op::NonZero{}, {&x, 1}); }

std::vector<Value> coordinates_of(Value places, const Shape& shape) {
  std::vector<Value> coordinates(shape.size());
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    const Value size = make::size(places.builder(), max(shape[axis], 1));
    coordinates[axis] = make::binary(BinaryFn::kMod, places, size);
    places = places / size;
  }
  coordinates[0] = places;
  return coordinates;
}

Value checked_indices(Value indices, const Size& size, bool from_end) {
  Builder& builder = indices.builder();
  return builder.add(op::Gather{.from_end = from_end}, {make::iota(builder, size), indices});
}

Groups groups_along(Value x, int axis, GroupOrder how) {
  Builder& builder = x.builder();
  const Size count = x.size(axis);
  Shape others = x.shape();
  others[axis] = 1;
  const Value rows = make::reshape(make::move_axis(x, axis, 0), {count, product(others)});

  // In this order, a run of equal rows starts wherever a row differs from the one before it.
  const Value order = how == GroupOrder::kNeighbours ? make::iota(builder, count) : row_order(rows);
  const Value place = make::iota(builder, count);
  const Value equal = make::binary(BinaryFn::kEqual, make::gather(rows, order, 0),
                                   make::gather(rows, make::gather(order, place - 1, 0), 0));
  const Value repeats =
      make::squeeze(make::reduce(make::cast(equal, DType::kI64), Reduction::kMin, {1}), {1});
  const Value one = make::size(builder, 1);
  const Value starts_run =
      one - make::binary(BinaryFn::kMin, repeats, make::binary(BinaryFn::kMin, place, one));
  const Value starts = nonzero_positions(starts_run);
  const Value ends = make::concat(std::array{starts, make::sizes(builder, {count})}, 0);

  Value first = make::gather(order, starts, 0);
  Value lengths = make::slice(ends, 0, 1, starts.size(0)) - starts;
  Value runs =
      make::gather(builder.add(op::Cumulative{}, {starts_run}) - 1, inverse_order(order), 0);
  if (how == GroupOrder::kAsMet) {
    const Value as_met = ascending_order(first);
    first = make::gather(first, as_met, 0);
    lengths = make::gather(lengths, as_met, 0);
    runs = make::gather(inverse_order(as_met), runs, 0);
  }
  return {first, runs, lengths};
}

}  // namespace twite::lowering

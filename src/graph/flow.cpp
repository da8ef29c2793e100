#include "graph/flow.h"

#include <set>

#include "base/error.h"
#include "graph/make.h"

namespace twite::make {
namespace {

// Builds a region that takes `operands` first, and adds to them whatever else it captures.
Graph build_branch(Builder& builder, std::vector<Value>& operands, Branch fill) {
  Builder region(&builder);
  for (Value operand : operands) region.capture(operand);
  for (Value result : fill(region)) region.add_output({}, result);
  operands = region.captured();
  return region.finish();
}

using CarriedAxes = std::set<std::pair<size_t, int>>;

Trip begin_trip(Builder& region, std::span<const Value> carried, const CarriedAxes& changing) {
  Trip trip{region, region.add_input({}, {DType::kI64, {}}),
            region.add_input({}, {DType::kBool, {}})};
  for (size_t i = 0; i < carried.size(); ++i) {
    Type type = carried[i].type();
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (!changing.contains({i, axis})) continue;
      type.shape[axis] = region.add_symbol(str("carried", i, '_', axis), {0, kMaxSymbolValue});
    }
    trip.carried.push_back(region.add_input({}, std::move(type)));
  }
  return trip;
}

// Gives whether there were any new ones.
bool note_changes(std::span<const Value> before, std::span<const Value> after,
                  CarriedAxes& changing) {
  if (before.size() != after.size()) {
    fail(Code::kInvalidModel, "the body takes ", before.size(), " carried values, but gives ",
         after.size());
  }
  const size_t known = changing.size();
  for (size_t i = 0; i < before.size(); ++i) {
    if (before[i].rank() != after[i].rank()) continue;  // The typing rule refuses it.
    for (int axis = 0; axis < before[i].rank(); ++axis) {
      if (before[i].size(axis) != after[i].size(axis)) changing.emplace(i, axis);
    }
  }
  return changing.size() > known;
}

}  // namespace

std::vector<Value> branch(Builder& builder, Value condition, Branch yes, Branch no) {
  std::vector<Value> operands;
  Graph first = build_branch(builder, operands, yes);
  Graph second = build_branch(builder, operands, no);
  for (size_t i = first.inputs.size(); i < operands.size(); ++i) {
    first.inputs.push_back({{}, static_cast<ValueId>(first.values.size())});
    first.values.push_back({.type = operands[i].type()});
  }
  operands.insert(operands.begin(), condition);
  return builder.add_many(op::If{std::make_shared<const Graph>(std::move(first)),
                                 std::make_shared<const Graph>(std::move(second))},
                          operands);
}

std::vector<Value> loop(Builder& builder, Value most_trips, Value condition,
                        std::span<const Value> carried, Body body) {
  std::vector<Value> operands{most_trips, condition ? condition : scalar(builder, DType::kBool, 1)};
  operands.insert(operands.end(), carried.begin(), carried.end());
  for (CarriedAxes changing;;) {
    Builder region(&builder);
    const Trip trip = begin_trip(region, carried, changing);
    const TripResults results = body(trip);
    if (note_changes(trip.carried, results.carried, changing)) continue;

    region.add_output({}, results.condition ? results.condition : trip.condition);
    for (Value result : results.carried) region.add_output({}, result);
    for (Value result : results.items) region.add_output({}, result);
    operands.insert(operands.end(), region.captured().begin(), region.captured().end());
    return builder.add_many(
        op::Loop{std::make_shared<const Graph>(region.finish()), static_cast<int>(carried.size())},
        operands);
  }
}

}  // namespace twite::make

// Convenient ways to add control flow. A callback fills a region's builder, and may use the
// enclosing builders' values freely: they are captured.
#pragma once

#include "base/function_ref.h"
#include "graph/builder.h"

namespace twite::make {

// The results of `yes` if the condition, one bool, holds, and otherwise those of `no`.
using Branch = FunctionRef<std::vector<Value>(Builder& region)>;
std::vector<Value> branch(Builder& builder, Value condition, Branch yes, Branch no);

struct Trip {
  Builder& builder;
  Value number;  // int64 [], from 0.
  Value condition;
  std::vector<Value> carried;
};

struct TripResults {
  std::vector<Value> carried;
  std::vector<Value> items;  // Each is stacked along a new first axis.
  Value condition;           // bool []. Without one, the loop does not end early.
};

// Makes at most `most_trips` (int64 []) trips, and none if the optional `condition` (bool []) is
// false. Gives the last carried values and then the stacks. `body` is called again each time that
// more of the carried sizes turn out to change from trip to trip.
using Body = FunctionRef<TripResults(const Trip& trip)>;
std::vector<Value> loop(Builder& builder, Value most_trips, Value condition,
                        std::span<const Value> carried, Body body);

}  // namespace twite::make

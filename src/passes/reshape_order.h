// How a transpose passes through a reshape. That keeps a channel shuffle, a pixel shuffle and a
// detector's head channels-last.
#pragma once

#include <optional>

#include "graph/size.h"

namespace twite {

// The order that turns a channels-last tensor into a channels-first one.
Dims channels_first_order(int rank);

// reshape(x, shape) is transpose(reshape(y, ...), after). Here y is what x is stored as, or, where
// the reshape joins axes that are not stored side by side, transpose(x, before).
struct ReshapeOrder {
  std::optional<Dims> before;
  Dims after;
};

// For x = transpose(stored, order), whose shape is `from`. Nothing means that x is best made whole.
std::optional<ReshapeOrder> reshape_order(const Shape& from, const Dims& order, const Shape& to);

}  // namespace twite

#include "passes/reshape_order.h"

#include "passes/axis_order.h"

namespace twite {
namespace {

// Axes of the operand, and the axes of the result that hold the same elements. None has size 1.
struct Group {
  Dims from;
  Dims to;
};

Dims long_axes(const Shape& shape) {
  Dims axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

// The smallest groups that can be proved. The last one takes what is left.
std::vector<Group> match_axes(const Shape& from, const Shape& to) {
  const Dims sources = long_axes(from);
  const Dims targets = long_axes(to);
  std::vector<Group> groups;
  Group group;
  Size elements = 1;
  int next = 0;
  for (int i = 0; i < sources.size(); ++i) {
    group.from.push_back(sources[i]);
    elements = elements * from[sources[i]];
    const bool last = i + 1 == sources.size();
    Size taken = 1;
    int end = next;
    while (end < targets.size() && (last || taken != elements)) taken = taken * to[targets[end++]];
    if (!last && taken != elements) continue;
    for (; next < end; ++next) group.to.push_back(targets[next]);
    groups.push_back(group);
    group = {};
    elements = 1;
  }
  return groups;
}

// All the axes: those of size 1, and then the groups' own.
Dims in_group_order(const Shape& shape, const std::vector<Group>& groups, Dims Group::* side) {
  Dims order;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) order.push_back(axis);
  }
  for (const Group& group : groups) {
    for (int64_t axis : group.*side) order.push_back(axis);
  }
  return order;
}

}  // namespace

Dims channels_first_order(int rank) {
  Dims order = Dims::range(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

std::optional<ReshapeOrder> reshape_order(const Shape& from, const Dims& order, const Shape& to) {
  const auto rank = static_cast<int>(to.size());
  std::vector<Group> groups = match_axes(from, to);
  if (groups.empty()) return std::nullopt;
  const auto outermost = [&](const Group& group) {
    int64_t stored = kMaxRank;
    for (int64_t axis : group.from) stored = std::min(stored, order[axis]);
    return stored;
  };
  std::sort(groups.begin(), groups.end(),
            [&](const Group& a, const Group& b) { return outermost(a) < outermost(b); });

  const Dims before = in_group_order(from, groups, &Group::from);
  const Dims stored = in_group_order(to, groups, &Group::to);
  const bool is_free =
      moves_nothing(permuted(from, inverse_permutation(order)), permuted(order, before));
  ReshapeOrder way{is_free ? std::nullopt : std::optional(before), inverse_permutation(stored)};

  // Axes of size 1 go where the neighbours expect them.
  for (const Dims& usual : {Dims::range(rank), channels_first_order(rank)}) {
    if (moves_nothing(permuted(to, inverse_permutation(usual)), permuted(usual, stored))) {
      way.after = usual;
      return way;
    }
  }
  // Moving the data into an unusual order would only lead to moving it again.
  return is_free ? std::optional(way) : std::nullopt;
}

}  // namespace twite

// Reductions along axes.
#include "formats/tflite/call.h"

namespace twite::tflite {
namespace {

// An axis may be listed twice, and any axis of a scalar is none.
Results reduce_with(const Call& call, Reduction how) {
  const Value x = call.input(0);
  Dims axes;
  for (const int64_t given : call.known_ints(1, "the axes")) {
    if (x.rank() == 0) break;
    const int axis = make::axis_in(given, x.rank());
    if (!axes.contains(axis)) axes.push_back(axis);
  }
  const Value y = to_stored(call.output_info(), make::reduce(x, how, axes));
  return {call.flag(0) ? y : make::squeeze(y, axes)};
}

template <Reduction How>
Results reduction(const Call& call) {
  return reduce_with(call, How);
}

// A scale is positive, so the integers have the order of the real numbers.
template <bool Largest>
Results arg_extreme(const Call& call) {
  const Value x = call.raw(0, 1);
  const int axis = make::axis_in(call.known_int(1, "the axis"), x.rank());
  const Value index = call.builder().add(op::ArgReduce{axis, Largest}, {x});
  return {make::cast(make::squeeze(index, {axis}), call.output_info().dtype)};
}

constexpr Operator kReductionOperators[] = {
    {"ARG_MAX", arg_extreme<true>, 2, 40, 1},
    {"ARG_MIN", arg_extreme<false>, 2, 57, 1},
    {"MEAN", reduction<Reduction::kMean>, 2, 27, 1},
    {"REDUCE_ALL", reduction<Reduction::kMin>, 2, 27, 1},
    {"REDUCE_ANY", reduction<Reduction::kMax>, 2, 27, 1},
    {"REDUCE_MAX", reduction<Reduction::kMax>, 2, 27, 1},
    {"REDUCE_MIN", reduction<Reduction::kMin>, 2, 27, 1},
    {"REDUCE_PROD", reduction<Reduction::kProduct>, 2, 27, 1},
    {"SUM", reduction<Reduction::kSum>, 2, 27, 1},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace twite::tflite

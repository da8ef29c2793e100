// Reductions and running totals along axes.
#include "formats/lowering/formulas.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

// Each of these keeps the axes, and may give a wider type than x has.

template <Reduction How>
Value plain(Value x, const Dims& axes) {
  return make::reduce(x, How, axes);
}

Value sum(Value x, const Dims& axes) { return make::reduce(x, Reduction::kSum, axes); }
Value l1_norm(Value x, const Dims& axes) { return sum(norm_power(x, 1), axes); }
Value sum_of_squares(Value x, const Dims& axes) { return sum(x * x, axes); }
Value l2_norm(Value x, const Dims& axes) { return norm_root(sum_of_squares(widened(x), axes), 2); }
Value log_sum(Value x, const Dims& axes) { return make::map(sum(widened(x), axes), UnaryFn::kLog); }

// The largest element is taken out so that nothing overflows, unless it is infinite itself.
Value log_sum_exp(Value x, const Dims& axes) {
  x = widened(x);
  const Value largest = make::reduce(x, Reduction::kMax, axes);
  const Value shift =
      make::select(make::map(largest, UnaryFn::kIsInf), make::scalar_like(x, 0), largest);
  return log_sum(make::map(x - shift, UnaryFn::kExp), axes) + shift;
}

template <Value (*Fn)(Value, const Dims&)>
Results reduce(const Call& call) {
  const Value x = call.input(0);
  Dims axes(call.moved_ints("axes", 1).value_or(Ints()));
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = Dims::range(x.rank());
  const Value result = make::cast(Fn(x, axes), x.dtype());
  return {call.flag("keepdims", true) ? result : make::squeeze(result, axes)};
}

template <bool Largest>
Results arg_reduce(const Call& call) {
  const Value x = call.input(0, 1);
  const int axis = call.axis(x.rank(), 0);
  const Value result =
      call.builder().add(op::ArgReduce{axis, Largest, call.flag("select_last_index")}, {x});
  return {call.flag("keepdims", true) ? result : make::squeeze(result, {axis})};
}

template <Reduction How>
Results cumulative(const Call& call) {
  const Value x = call.input(0, 1);
  const int axis = make::axis_in(call.known_int(1, "the axis"), x.rank());
  return {call.builder().add(
      op::Cumulative{How, axis, call.flag("exclusive"), call.flag("reverse")}, {x})};
}

constexpr const char* kReduceAttributes = "axes keepdims noop_with_empty_axes";

constexpr Operator kReductionOperators[] = {
    {"ArgMax", arg_reduce<true>, 1, "axis keepdims select_last_index"},
    {"ArgMin", arg_reduce<false>, 1, "axis keepdims select_last_index"},
    {"CumProd", cumulative<Reduction::kProduct>, 2, "exclusive reverse"},
    {"CumSum", cumulative<Reduction::kSum>, 2, "exclusive reverse"},
    {"ReduceL1", reduce<l1_norm>, 2, kReduceAttributes},
    {"ReduceL2", reduce<l2_norm>, 2, kReduceAttributes},
    {"ReduceLogSum", reduce<log_sum>, 2, kReduceAttributes},
    {"ReduceLogSumExp", reduce<log_sum_exp>, 2, kReduceAttributes},
    {"ReduceMax", reduce<plain<Reduction::kMax>>, 2, kReduceAttributes},
    {"ReduceMean", reduce<plain<Reduction::kMean>>, 2, kReduceAttributes},
    {"ReduceMin", reduce<plain<Reduction::kMin>>, 2, kReduceAttributes},
    {"ReduceProd", reduce<plain<Reduction::kProduct>>, 2, kReduceAttributes},
    {"ReduceSum", reduce<sum>, 2, kReduceAttributes},
    {"ReduceSumSquare", reduce<sum_of_squares>, 2, kReduceAttributes},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace twite::onnx

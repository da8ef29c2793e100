// Tensors made from numbers. What PyTorch leaves uninitialized is zeros.
#include <cmath>
#include <numbers>

#include "formats/aten/algebra.h"
#include "formats/lowering/selection.h"

namespace twite::aten {
namespace {

Shape created_shape(const Call& call) {
  return call.has("size") ? call.sizes("size") : call.self().shape();
}

template <int Number>
Results constant_tensor(const Call& call) {
  return {make::broadcast(make::scalar(call.builder(), call.result_dtype(), Number),
                          created_shape(call))};
}

Results full_tensor(const Call& call) {
  return {make::broadcast(call.value("fill_value", call.result_dtype()), created_shape(call))};
}

Results fill_tensor(const Call& call) {
  const Value x = call.self();
  return {make::broadcast(make::reshape(call.value("value", x.dtype()), {}), x.shape())};
}

Results zero_tensor(const Call& call) { return {filled(call.self(), 0, call.self().shape())}; }
Results scalar_tensor(const Call& call) { return {call.value("s", call.result_dtype())}; }

Value counting_up(const Call& call, const Size& count) {
  return make::cast(make::iota(call.builder(), count), DType::kF64);
}

Results arange(const Call& call) {
  Builder& builder = call.builder();
  const auto whole = [&](const char* name, int64_t fallback) -> std::optional<Size> {
    if (!call.has(name)) return fallback;
    if (const auto* size = call[name].as<Size>()) return *size;
    const auto* real = call[name].as<double>();
    if (real == nullptr || *real != std::floor(*real) || std::abs(*real) > 1e15) return {};
    return static_cast<int64_t>(*real);
  };
  const auto start = whole("start", 0);
  const auto end = whole("end", 0);
  const auto step = whole("step", 1);
  expect(step != Size(0), "its step is 0");
  if (start && end && step) {
    Value y = make::iota(builder, max(-floor_div(*start - *end, *step), 0));
    if (*step != 1) y = y * make::size(builder, *step);
    return {*start == 0 ? y : y + make::size(builder, *start)};
  }
  const auto real = [&](const char* name, double fallback) {
    return call.has(name) ? call.value(name, DType::kF64)
                          : make::scalar(builder, DType::kF64, fallback);
  };
  const Value steps =
      make::map((real("end", 0) - real("start", 0)) / real("step", 1), UnaryFn::kCeil);
  const Size count = builder.sizes_in(make::cast(steps, DType::kI64), "the range's length")[0];
  return {counting_up(call, count) * real("step", 1) + real("start", 0)};
}

// Each half counts from its own end, so that both ends are exact.
Results linspace(const Call& call) {
  const Size steps = call.size("steps");
  const Value start = call.value("start", DType::kF64);
  const Value end = call.value("end", DType::kF64);
  const Value place = counting_up(call, steps);
  const Value last = like(max(steps - 1, 1), place);
  const Value step = (end - start) / last;
  const Value y = choose(below(place, like(max(floor_div(steps, 2), 1), place)),
                         start + step * place, end - step * (last - place));
  return {call.has("base") ? power(call.real("base"), y) : y};
}

Results eye(const Call& call) {
  const Size rows = call.size("n");
  return {equals(positions(call.builder(), rows, 0, 2),
                 positions(call.builder(), call.has("m") ? call.size("m") : rows, 1, 2))};
}

template <bool Upper>
Results triangle_indices(const Call& call) {
  Builder& builder = call.builder();
  const Value all =
      make::broadcast(make::scalar(builder, DType::kBool, 1), {call.size("row"), call.size("col")});
  const Value kept = triangle_of(all, make::size(builder, call.size("offset")), Upper);
  return {
      make::concat(coordinates_of(make::unsqueeze(nonzero_positions(kept), {0}), kept.shape()), 0)};
}

// ---- Windows, as functions of a phase from 0 to 1

Value cosine_of_turns(Value turns) {
  return make::map(turns * (2 * std::numbers::pi), UnaryFn::kCos);
}

Value hann_shape(const Call& /*call*/, Value phase) { return 0.5 - cosine_of_turns(phase) * 0.5; }
Value bartlett_shape(const Call& /*call*/, Value phase) { return 1 - abs_of(phase * 2 - 1); }

Value hamming_shape(const Call& call, Value phase) {
  return call.real("alpha") - cosine_of_turns(phase) * call.real("beta");
}

Value blackman_shape(const Call& /*call*/, Value phase) {
  return 0.42 - cosine_of_turns(phase) * 0.5 + cosine_of_turns(phase * 2) * 0.08;
}

template <Value (*Curve)(const Call&, Value)>
Results window_function(const Call& call) {
  const Size length = call.size("window_length");
  const Value place = counting_up(call, length);
  const Value phase = place / like(call.flag("periodic") ? length : length - 1, place);
  return {choose(equals(like(length, place), 1), 1, Curve(call, phase))};
}

constexpr Operator kCreationOperators[] = {
    {"arange", arange, "end FACTORY"},
    {"arange.start", arange, "start end FACTORY"},
    {"arange.start_step", arange, "start end step=1 FACTORY"},
    {"bartlett_window bartlett_window.periodic", window_function<bartlett_shape>,
     "window_length periodic=True FACTORY"},
    {"blackman_window blackman_window.periodic", window_function<blackman_shape>,
     "window_length periodic=True FACTORY"},
    {"empty.memory_format", constant_tensor<0>, "size FACTORY memory_format=None"},
    {"empty_like zeros_like", constant_tensor<0>, "self FACTORY memory_format=None"},
    {"empty_permuted", constant_tensor<0>, "size physical_layout FACTORY"},
    {"empty_strided", constant_tensor<0>, "size stride FACTORY"},
    {"eye", eye, "n FACTORY"},
    {"eye.m", eye, "n m FACTORY"},
    {"fill.Scalar fill.Tensor", fill_tensor, "self value"},
    {"full", full_tensor, "size fill_value FACTORY"},
    {"full_like", full_tensor, "self fill_value FACTORY memory_format=None"},
    {"hamming_window hamming_window.periodic hamming_window.periodic_alpha "
     "hamming_window.periodic_alpha_beta",
     window_function<hamming_shape>, "window_length periodic=True alpha=0.54 beta=0.46 FACTORY"},
    {"hann_window hann_window.periodic", window_function<hann_shape>,
     "window_length periodic=True FACTORY"},
    {"linspace linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor", linspace,
     "start end steps FACTORY"},
    {"logspace", linspace, "start end steps base=10 FACTORY"},
    {"new_empty new_zeros", constant_tensor<0>, "self size FACTORY"},
    {"new_empty_strided", constant_tensor<0>, "self size stride FACTORY"},
    {"new_full", full_tensor, "self size fill_value FACTORY"},
    {"new_ones", constant_tensor<1>, "self size FACTORY"},
    {"ones", constant_tensor<1>, "size FACTORY"},
    {"ones_like", constant_tensor<1>, "self FACTORY memory_format=None"},
    {"scalar_tensor", scalar_tensor, "s FACTORY"},
    {"tril_indices", triangle_indices<false>, "row col offset=0 FACTORY"},
    {"triu_indices", triangle_indices<true>, "row col offset=0 FACTORY"},
    {"zero", zero_tensor, "self"},
    {"zeros", constant_tensor<0>, "size FACTORY"},
};

}  // namespace

std::span<const Operator> creation_operators() { return kCreationOperators; }

}  // namespace twite::aten

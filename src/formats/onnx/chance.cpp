// The operators that draw random numbers. Their values follow the specification's distributions,
// but are not those of any other runtime.
#include <algorithm>
#include <bit>

#include "formats/lowering/formulas.h"
#include "formats/lowering/random.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

// A seed is a float, except in Dropout.
Value key_of(const Call& call) {
  std::optional<int64_t> seed;
  if (call.has("seed")) seed = std::bit_cast<uint32_t>(call.real("seed"));
  return call.scope().random_key(seed);
}

Value draw_uniform(const Call& call, const Shape& shape, DType dtype) {
  return uniform(key_of(call), shape, dtype, call.real("low", 0), call.real("high", 1));
}

Value draw_normal(const Call& call, const Shape& shape, DType dtype) {
  return normal(key_of(call), shape, dtype, call.real("mean", 0), call.real("scale", 1));
}

using Draw = Value (*)(const Call&, const Shape&, DType);

template <Draw Fn>
Results draw_shaped(const Call& call) {
  expect(call.has("shape"), "attribute shape is missing");
  const Ints sizes = call.integers("shape");
  return {Fn(call, Shape(sizes.begin(), sizes.end()), call.dtype("dtype", DType::kF32))};
}

template <Draw Fn>
Results draw_like(const Call& call) {
  const Value x = call.input(0);
  return {Fn(call, x.shape(), call.dtype("dtype", x.dtype()))};
}

Results draw_bernoulli(const Call& call) {
  const Value x = call.input(0);
  return {make::cast(bernoulli(key_of(call), x), call.dtype("dtype", x.dtype()))};
}

Results multinomial(const Call& call) {
  const Value classes =
      categorical(key_of(call), call.input(0, 2, 2), call.integer("sample_size", 1));
  return {make::cast(classes, call.dtype("dtype", DType::kI32))};
}

// An input of Dropout, unless only the run will tell it.
std::optional<double> known_setting(const Call& call, size_t index, double absent) {
  if (!call.optional_input(index)) return absent;
  const auto tensor = call.builder().try_evaluate(call.scalar_input(index));
  return tensor ? std::optional(tensor->to_floats()[0]) : std::nullopt;
}

Value dropout_key(const Call& call) {
  return call.scope().random_key(call.has("seed") ? std::optional(call.integer("seed"))
                                                  : std::nullopt);
}

Results dropout(const Call& call) {
  const Value x = call.input(0);
  const auto dropped = known_setting(call, 1, call.real("ratio", 0.5F));
  const auto trains = known_setting(call, 2, 0);
  const bool is_layer = is_float(x.dtype()) && dropped > 0.0 && dropped < 1.0;
  if (trains == 0.0 || (trains && is_layer)) {
    const op::Dropout layer{static_cast<float>(dropped.value_or(0))};
    const Value key = trains == 0.0 ? Value() : dropout_key(call);
    Results results{x};
    if (is_layer) {
      results[0] = key ? call.builder().add(layer, {x, key}) : call.builder().add(layer, {x});
    }
    if (!call.wants(1)) return results;
    return {results[0],
            make::cast(dropout_mask(layer, x, key), call.opset() < 10 ? x.dtype() : DType::kBool)};
  }
  const Value wide = widened(x);
  const Value one = make::scalar_like(wide, 1);
  const Value ratio = call.optional_input(1) ? make::cast(call.scalar_input(1), wide.dtype())
                                             : make::scalar_like(wide, 0.5);
  const Value share = make::select(call.scalar_input(2), one - ratio, one);
  const Value kept = bernoulli(dropout_key(call), make::broadcast(share, x.shape()));
  return {make::cast(make::select(kept, wide / share, make::scalar_like(wide, 0)), x.dtype()),
          kept};
}

constexpr Operator kChanceOperators[] = {
    {"Bernoulli", draw_bernoulli, 1, "dtype=TYPE seed"},
    {"Dropout", dropout, 3, "ratio seed is_test=1"},
    {"Multinomial", multinomial, 1, "dtype=6|7 sample_size seed"},
    {"RandomNormal", draw_shaped<draw_normal>, 0, "dtype=TYPE mean scale seed shape"},
    {"RandomNormalLike", draw_like<draw_normal>, 1, "dtype=TYPE mean scale seed"},
    {"RandomUniform", draw_shaped<draw_uniform>, 0, "dtype=TYPE high low seed shape"},
    {"RandomUniformLike", draw_like<draw_uniform>, 1, "dtype=TYPE high low seed"},
};

}  // namespace

std::span<const Operator> chance_operators() { return kChanceOperators; }

bool may_draw(const NodeProto& node) {
  const std::string name = qualified_name(node);
  if (name == "Dropout") return node.inputs.size() > 2 && !node.inputs[2].empty();
  return std::ranges::any_of(kChanceOperators,
                             [&](const Operator& row) { return name == row.name; });
}

}  // namespace twite::onnx

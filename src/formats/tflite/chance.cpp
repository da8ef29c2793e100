// The operators that draw random numbers. Their values follow the distributions, but are not
// LiteRT's.
#include "formats/tflite/call.h"

namespace twite::tflite {
namespace {

// As in TensorFlow, two seeds of 0 mean none.
Value random_key(const Call& call) {
  const auto first = call.options().scalar<uint64_t>(0);
  const auto second = call.options().scalar<uint64_t>(1);
  constexpr uint64_t kMixer = 0xD1342543DE82EF95;  // Odd, so that the product loses nothing.
  std::optional<int64_t> seed;
  if (first != 0 || second != 0) seed = static_cast<int64_t>(first * kMixer + second);
  return call.walk().random->key(call.builder(), seed);
}

Results random_uniform(const Call& call) {
  return {uniform(random_key(call), call.sizes(0, "the shape"), call.output_info().dtype)};
}

Results random_normal(const Call& call) {
  return {normal(random_key(call), call.sizes(0, "the shape"), call.output_info().dtype)};
}

Results multinomial(const Call& call) {
  const Shape samples = call.sizes(1, "num_samples");
  expect(samples.size() == 1, "num_samples must be one number, not ", samples.size());
  const Value classes = categorical(random_key(call), call.floats(0, 2, 2), samples[0]);
  return {make::cast(classes, call.output_info().dtype)};
}

constexpr Operator kChanceOperators[] = {
    {"MULTINOMIAL", multinomial, 2, 114, 2},
    {"RANDOM_STANDARD_NORMAL", random_normal, 1, 114, 2},
    {"RANDOM_UNIFORM", random_uniform, 1, 114, 2},
};

}  // namespace

std::span<const Operator> chance_operators() { return kChanceOperators; }

}  // namespace twite::tflite

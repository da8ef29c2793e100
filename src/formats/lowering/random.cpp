#include "formats/lowering/random.h"

#include <array>
#include <numbers>

#include "base/error.h"

namespace twite::lowering {
namespace {

// Odd, so that multiplying by it loses nothing, and with its small multiples far apart.
constexpr uint64_t kKeySpacing = 0x9E3779B97F4A7C15;

Value key_part(Builder& builder, uint64_t seed, uint64_t count) {
  const std::array parts{static_cast<int64_t>(seed), static_cast<int64_t>(count)};
  return make::constant(builder, Tensor::from_ints(DType::kI64, {2}, parts));
}

Value unit_draws(Value key, const Shape& shape) {
  return key.builder().add(op::Random{shape}, {key});
}

// float32, or float64 if that is asked for.
DType drawn_type(DType dtype) {
  if (!is_float(dtype)) fail(Code::kInvalidModel, "random numbers must be floats, not ", dtype);
  return dtype == DType::kF64 ? dtype : DType::kF32;
}

// The gap between 1 and the next number, halved: the spacing just below 1.
double spacing_below_one(DType dtype) { return dtype == DType::kF16 ? 0x1p-11 : 0x1p-8; }

}  // namespace

Type random_stream_type() { return {DType::kI64, {2}}; }

Value RandomStream::key(Builder& user, std::optional<int64_t> seed) {
  Value key = base_ + key_part(user, ++*keys_ * kKeySpacing, 0);
  if (!seed) return key;
  key = key - state_ * key_part(user, 1, 0);
  return key + key_part(user, static_cast<uint64_t>(*seed), 0);
}

// The first half of a key tells the nodes apart, and the second one a node's calls and trips.
RandomStream RandomStream::in_trip(Value trip) {
  Builder& builder = trip.builder();
  RandomStream inner = *this;
  inner.base_ = base_ * key_part(builder, 1, kKeySpacing) + trip * key_part(builder, 0, 1);
  return inner;
}

Value RandomStream::next_state() const { return state_ + key_part(state_.builder(), 0, 1); }

Value uniform(Value key, const Shape& shape, DType dtype, double low, double high) {
  Value draws = make::cast(unit_draws(key, shape), drawn_type(dtype));
  if (dtype_bits(dtype) == 16) {  // Rounding to the nearest would reach 1.
    const double spacing = spacing_below_one(dtype);
    draws = make::map(draws / spacing, UnaryFn::kFloor) * spacing;
  }
  if (low != 0 || high != 1) draws = draws * (high - low) + low;
  return make::cast(draws, dtype);
}

// The Box-Muller transform.
Value normal(Value key, const Shape& shape, DType dtype, double mean, double deviation) {
  const Value pairs = make::cast(unit_draws(key, {2, product(shape)}), drawn_type(dtype));
  const Value logs = make::map(make::slice(pairs, 0, 0, 1) * -1, UnaryFn::kLog1p);
  const Value angles = make::slice(pairs, 0, 1, 1) * (2 * std::numbers::pi);
  const Value draws = make::map(logs * -2, UnaryFn::kSqrt) * make::map(angles, UnaryFn::kCos);
  return make::reshape(make::cast(draws * deviation + mean, dtype), shape);
}

Value bernoulli(Value key, Value probability) {
  const DType wide = drawn_type(probability.dtype());
  return make::binary(BinaryFn::kLess, uniform(key, probability.shape(), wide),
                      make::cast(probability, wide));
}

// Inverts the cumulative sum. It stays level over a class of weight 0, so that such a class is
// never the first to exceed a draw, and in float64 a draw is always below the total.
Value categorical(Value key, Value logits, const Size& samples) {
  Builder& builder = key.builder();
  const Value x = make::cast(make::cast(logits, drawn_type(logits.dtype())), DType::kF64);
  const int last = make::axis_in(-1, x.rank());
  const Value weights = make::map(x - make::reduce(x, Reduction::kMax, {last}), UnaryFn::kExp);
  const Value sums = builder.add(op::Cumulative{Reduction::kSum, last}, {weights});
  Shape shape = x.shape();
  shape.back() = samples;
  const Value draws =
      uniform(key, shape, DType::kF64) * make::slice(sums, last, x.size(last) - 1, 1);
  const Value passed = make::binary(BinaryFn::kLessEqual, make::unsqueeze(sums, {last}),
                                    make::unsqueeze(draws, {last + 1}));
  return make::reshape(make::reduce(make::cast(passed, DType::kI64), Reduction::kSum, {last + 1}),
                       shape);
}

}  // namespace twite::lowering

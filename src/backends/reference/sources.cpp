#include "backends/reference/plan.h"

namespace twite::reference {
namespace {

// SplitMix64's output function, in which each bit of the argument affects every bit of the result.
uint64_t mix(uint64_t z) {
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}
constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

}  // namespace

Plan plan(const op::Sizes& op, const BindContext& context) {
  std::vector<int64_t> values;
  values.reserve(op.elements.size());
  for (const Size& element : op.elements) values.push_back(context.evaluate(element));
  return {[values = std::move(values)](Call& call) {
    int64_t i = 0;
    for (const int64_t value : values) call.out().set(i++, value);
  }};
}

Plan plan(const op::Iota& /*op*/, const BindContext& /*context*/) {
  return {[](Call& call) {
    const Output y = call.out();
    for (int64_t i = 0, count = y.count(); i < count; ++i, call.tick()) y.set(i, i);
  }};
}

// Each half of the key enters in a round of its own, so that no stream is a shift of another.
Plan plan(const op::Random& /*op*/, const BindContext& /*context*/) {
  return {[](Call& call) {
    const Output y = call.out();
    const uint64_t first = mix(static_cast<uint64_t>(call.in(0).get<int64_t>(0)) + kGoldenRatio);
    const uint64_t second = mix(static_cast<uint64_t>(call.in(0).get<int64_t>(1)) + first);
    for (int64_t i = 0, count = y.count(); i < count; ++i, call.tick()) {
      const uint64_t bits = mix(mix(first + static_cast<uint64_t>(i) * kGoldenRatio) ^ second);
      y.set(i, static_cast<double>(bits >> 40) * 0x1p-24);  // 24 bits are exact in float32.
    }
  }};
}

}  // namespace twite::reference

#include "train/network/first_weights.h"

#include <cmath>

namespace twite::train {
namespace {

template <class Next>
ConstantPtr generated_weight(const Dims& shape, Next next) {
  Tensor tensor(DType::kF32, shape);
  std::generate_n(tensor.as<float>(), tensor.count(), [&] { return static_cast<float>(next()); });
  return constant_from(std::move(tensor));
}

}  // namespace

ConstantPtr uniform_weight(const Dims& shape, int64_t inputs, Draws draws, double gain) {
  const double bound = gain / std::sqrt(static_cast<double>(inputs));
  return generated_weight(shape, [&] { return (2 * draws.unit() - 1) * bound; });
}

// Twelve uniform numbers add up to a variance of 1. Each takes 16 bits.
ConstantPtr normal_weight(const Dims& shape, Draws draws) {
  return generated_weight(shape, [&] {
    uint64_t sum = 0;
    for (int word = 0; word < 3; ++word) {
      for (uint64_t bits = draws.bits(); bits != 0; bits >>= 16) sum += bits & 0xFFFF;
    }
    return (static_cast<double>(sum) - 6.0 * 0xFFFF) * 0x1p-16;
  });
}

ConstantPtr filled_weight(const Dims& shape, float value) {
  return generated_weight(shape, [&] { return value; });
}

}  // namespace twite::train

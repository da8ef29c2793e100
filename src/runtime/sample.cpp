#include "runtime/sample.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/draws.h"

namespace twite {
namespace {

// The largest difference that is allowed between two results. One that is rounded to a grid may be
// a few steps off, since each layer before it may round the other way.
double allowance(const TensorView& expected, Precision precision) {
  constexpr double kSteps = 5;
  if (expected.dtype == DType::kI8 || expected.dtype == DType::kU8) return kSteps;
  if (!is_float(expected.dtype)) return 0;
  double largest = 0;
  for (int64_t i = 0, count = element_count(expected.shape); i < count; ++i) {
    const double value = load_float(expected.dtype, expected.data, i);
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const bool narrow = precision != Precision::kF32 || dtype_bits(expected.dtype) < 32;
  return largest * (narrow ? 2e-2 : 1e-3);
}

}  // namespace

bool is_finite(const TensorView& tensor) {
  if (tensor.dtype != DType::kF32) return true;
  const auto* first = static_cast<const float*>(tensor.data);
  return std::all_of(first, first + (tensor.bytes / sizeof(float)),
                     [](float value) { return std::isfinite(value); });
}

Sample::Sample(std::span<const TensorView> given, Known knowledge)
    : inputs(given.begin(), given.end()), known(knowledge) {
  Draws draws;
  for (TensorView& input : inputs) {
    std::byte* copy = memory.emplace_back(input.bytes).data();
    if (input.bytes != 0) std::memcpy(copy, input.data, input.bytes);
    input.data = copy;
    const auto is_set = [](std::byte each) { return each != std::byte{0}; };
    if (!is_float(input.dtype) || std::any_of(copy, copy + input.bytes, is_set)) continue;
    for (int64_t i = 0, count = element_count(input.shape); i < count; ++i) {
      store_float(input.dtype, copy, i, draws.unit());
    }
  }
}

Rehearsal::Rehearsal(const Sample& sample, std::span<const Carry> carries, VariantPtr variant)
    : sample_(sample),
      carries_(carries),
      variant_(std::move(variant)),
      execution_(variant_->program),
      memory_(variant_->program.outputs.size()),
      outputs_(memory_.size()) {}

int64_t Rehearsal::run(int threads, const Cancellation& cancellation) {
  const auto sink = [&](size_t index, const TensorView& output) {
    TensorView& kept = outputs_[index];
    if (kept.data != nullptr && kept.shape == output.shape) return kept.data;
    kept = output;
    memory_[index] = Buffer(output.bytes);
    kept.data = memory_[index].data();
    // A state that grows in place is expected there.
    for (const Carry& carry : carries_) {
      const TensorView& input = sample_.inputs[carry.input];
      const size_t bytes = std::min(input.bytes, kept.bytes);
      if (carry.output == index && bytes != 0) std::memcpy(kept.data, input.data, bytes);
    }
    return kept.data;
  };
  const int64_t start = now_ns();
  Team team(threads, cancellation);
  execution_.run(sample_.inputs, sink, team);
  return now_ns() - start;
}

bool Rehearsal::is_finite() const { return std::ranges::all_of(outputs_, twite::is_finite); }

std::optional<std::string> Rehearsal::difference_from(const Rehearsal& other,
                                                      Precision precision) const {
  for (size_t index = 0; index < outputs_.size(); ++index) {
    const TensorView& actual = outputs_[index];
    const TensorView& expected = other.outputs_[index];
    if (actual.shape != expected.shape) {
      return str("output ", index, " has the shape ", actual.shape, " for ", expected.shape);
    }
    const double allowed = allowance(expected, precision);
    for (int64_t i = 0, count = element_count(expected.shape); i < count; ++i) {
      const double got = load_float(actual.dtype, actual.data, i);
      const double wanted = load_float(expected.dtype, expected.data, i);
      const bool same = got == wanted || (std::isnan(got) && std::isnan(wanted));
      if (same || std::abs(got - wanted) <= allowed) continue;
      return str("element ", i, " of output ", index, " is ", got, " for ", wanted);
    }
  }
  return std::nullopt;
}

}  // namespace twite

// A copy of one call's inputs, on which programs are compared.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/execution.h"
#include "runtime/variants.h"

namespace twite {

// Whether it has no NaN or infinity. Only float32 is looked into.
bool is_finite(const TensorView& tensor);

struct Sample {
  // A float input that is all zeros, as in a call to warm up, would prove little. It gets noise.
  Sample(std::span<const TensorView> given, Known knowledge);

  std::vector<Buffer> memory;
  std::vector<TensorView> inputs;
  Known known;  // Of the variant that served the call.
};

// Runs the variant that serves a sample.
class Rehearsal {
 public:
  // The sample and the carries must outlive it.
  Rehearsal(const Sample& sample, std::span<const Carry> carries, VariantPtr variant);

  // Gives the nanoseconds that it took.
  int64_t run(int threads, const Cancellation& cancellation);

  // How the latest results differ from the other's by more than `precision` explains, if they do.
  std::optional<std::string> difference_from(const Rehearsal& other, Precision precision) const;

  bool is_finite() const;  // Of the latest results.

 private:
  const Sample& sample_;
  std::span<const Carry> carries_;
  VariantPtr variant_;
  Execution execution_;
  std::vector<Buffer> memory_;
  std::vector<TensorView> outputs_;
};

}  // namespace twite

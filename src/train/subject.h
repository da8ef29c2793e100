// What is trained: a model, which of its weights change, and where each of those lies in memory.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/model.h"
#include "train/example_axes.h"
#include "train/options.h"

namespace twite::train {

// A tensor that training changes. All of them lie in one block, so that an optimizer sweeps over
// the trained ones at once, and their gradients and moments have the same offsets.
struct Slot {
  enum class Kind : uint8_t {
    kTrained,
    kStatistic,  // Batch normalization's.
    kBuffer,     // The model itself changes it.
  };
  Kind kind = Kind::kTrained;
  std::string name;
  ConstantPtr initial;
  DType dtype = DType::kF32;  // Only a buffer keeps the file's.
  size_t offset = 0;
  size_t bytes = 0;

  const Dims& shape() const { return initial->shape(); }
};

struct Subject {
  // Fails as a Learner does.
  Subject(ModelSource model, const LearnerOptions& options, const Cancellation& cancellation);

  const Description& description() const { return source.file->description(); }
  std::span<const Slot> trained() const { return std::span(slots).first(trained_count); }
  std::span<const Slot> carried() const { return std::span(slots).subspan(trained_count); }
  const Slot* find(std::string_view name) const;

  // Into how many runs a batch is cut, which is 1 unless the model's batch size is fixed. Fails
  // with kInvalidInput if it is no multiple of that size.
  int64_t pieces_of(std::span<const TensorView> given) const;

  ModelSource source;
  int threads = 1;
  std::vector<Spec> inputs;  // Those of the graph, which are not optional.
  size_t output_place = 0;
  Spec output;  // With its shape as the import worked it out.
  ExampleAxes axes;
  // kAuto now means only "as the file says".
  LayerMode dropout = LayerMode::kAuto;
  LayerMode batch_norm = LayerMode::kAuto;

  std::vector<Slot> slots;  // The trained ones come first.
  size_t trained_count = 0;
  size_t trained_bytes = 0;
  size_t bytes = 0;
};

}  // namespace twite::train

// Reading a caller's targets: what they are, which axis holds the classes, and whether they are
// sound.
#pragma once

#include "train/subject.h"

namespace twite::train {

// All that a loss's graph needs to know about them.
struct TargetForm {
  bool labels = false;  // int64 if so, and otherwise float32.
  int rank = 0;
  int class_axis = -1;  // Of the output. A negative one counts from the end.

  bool operator==(const TargetForm&) const = default;
};

struct Targets {
  TargetForm form;
  TensorView tensor;    // In the form's type.
  int64_t counted = 0;  // The elements that take part in the loss.
};

class TargetReader {
 public:
  // Fails with kInvalidArgument if the loss cannot suit the output. Both must outlive it.
  TargetReader(const LossOptions& loss, const Subject& subject);

  // The tensor in `given`, if the loss takes one. Fails with kInvalidInput if it is amiss.
  const TensorView* find(const TensorList* given) const;

  // Fails with kInvalidInput or kNotFinite. The result is valid until the next call.
  Targets read(const TensorView& given);

  // Along which axis such targets have their examples.
  int example_axis(const TargetForm& form) const;

 private:
  Dims class_axes() const;
  TargetForm form_of(const TensorView& given) const;
  int64_t check_labels(const TensorView& given, const TargetForm& form) const;
  void check_values(std::span<const float> values) const;

  const LossOptions& loss_;
  const Spec& output_;
  const ExampleAxes& axes_;
  std::optional<Dims> sizes_;  // The output's, with -1 for a free one.
  Buffer converted_;
};

}  // namespace twite::train

// Data sets: along which axis of each tensor the examples lie, and cutting batches out of them.
#pragma once

#include <span>
#include <vector>

#include "train/targets.h"

namespace twite::train {

struct ExampleAxes {
  static constexpr int kNone = -1;  // A scalar, which serves all examples.

  explicit ExampleAxes(const Subject& subject);

  int of_targets(const TargetForm& form) const;

  std::vector<int> inputs;  // By input of the graph.
  int output = 0;
  int64_t fixed = 1;  // A batch must be a multiple of this.
};

// The model's inputs, with any number of examples allowed.
std::vector<Spec> with_free_batch(const Subject& subject, const ExampleAxes& axes);

class Examples {
 public:
  // Fails with kInvalidInput if it is empty, or has another count of examples than those before.
  void add(const TensorView& tensor, int axis, const std::string& name);

  int64_t count() const { return count_; }

  // One tensor for each that was added, valid until the next call.
  std::span<const TensorView> batch(std::span<const int64_t> examples);

 private:
  struct Column {
    TensorView whole;
    int axis = 0;
    Buffer memory;
  };

  std::vector<Column> columns_;
  std::vector<TensorView> batch_;
  int64_t count_ = 0;
  std::string counted_by_;
};

}  // namespace twite::train

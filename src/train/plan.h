// One compiled use of a model whose weights change: the model, then an objective, and for learning
// the gradients. The weights are inputs of its graph, so it never has to be compiled again.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/model.h"

namespace twite::train {

// Adds an input to the graph, whose sizes must follow from those of the model's inputs.
using AddInput = FunctionRef<Value(const char* name, Type type)>;

// Computes a plan's results from the model's output. For learning, the first is the loss, a float32
// scalar. The others are scalars too, or have the examples along their first axis.
using Objective = std::function<std::vector<Value>(Value output, AddInput add_input)>;

enum class Purpose : uint8_t { kPredict, kLearn };

struct CallOptions {
  Cancellation cancellation;
  Report* profile = nullptr;
};

struct Subject;

class Plan {
 public:
  // `subject` must outlive it. It compiles now, unless the model needs facts about its inputs.
  Plan(const Subject& subject, Purpose purpose, Objective objective,
       const Cancellation& cancellation);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan();

  // Of the latest run, and valid until the next. Over the pieces of a batch, a scalar is the mean.
  const TensorView& result(size_t index) const;

 private:
  friend class Learner;
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace twite::train

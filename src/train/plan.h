// One compiled use of a model whose weights change: the model, then an objective, and for learning
// the gradients. The weights are inputs of its graph, so it never has to be compiled again.
#pragma once

#include <array>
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
  // The objective's inputs have their examples along `target_axis`.
  Plan(const Subject& subject, Purpose purpose, Objective objective,
       const Cancellation& cancellation, int target_axis = 0);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan();

  // Of the latest run, and valid until the next. Over the pieces of a batch, a scalar is the mean.
  const TensorView& result(size_t index) const;

  // What one run reads and writes, as a Learner lays it out. The last two are only for learning.
  struct Memory {
    const std::byte* trained = nullptr;
    const std::byte* carried = nullptr;
    std::array<int64_t, 2> key{};
    std::byte* next_carried = nullptr;
    std::byte* gradients = nullptr;
  };

  // For the Learner: runs one of a batch's pieces. They come in order.
  void run(std::span<const TensorView> inputs, int64_t piece, int64_t pieces, const Memory& memory,
           const CallOptions& call);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace twite::train

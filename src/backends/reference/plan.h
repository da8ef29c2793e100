// A reference kernel is one overload of plan(): given the sizes, it says how much scratch it needs
// and what to run. The operator outlives its plan, which may refer to it.
#pragma once

#include <functional>

#include "backends/backend.h"
#include "backends/reference/array.h"

namespace twite::reference {

struct Slot {
  DType dtype;
  Dims shape;
};

// One run of a plan.
class Call {
 public:
  Call(std::span<const Slot> inputs, std::span<const Slot> outputs, const RunContext& context)
      : inputs_(inputs), outputs_(outputs), context_(context) {}

  size_t input_count() const { return inputs_.size(); }
  Input in(size_t i) const { return {inputs_[i].dtype, inputs_[i].shape, context_.inputs[i]}; }
  Output out(size_t i = 0) const {
    return {outputs_[i].dtype, outputs_[i].shape, context_.outputs[i]};
  }
  template <class T>
  T* scratch() const {
    return static_cast<T*>(static_cast<void*>(context_.scratch.shared));
  }

  // Every loop reports its work here, in elements, so that a cancellation is seen soon.
  void tick(int64_t work = 1) {
    work_ += work;
    if (work_ < kWorkBetweenPolls) return;
    work_ = 0;
    context_.team.poll();
  }

 private:
  static constexpr int64_t kWorkBetweenPolls = 1 << 15;

  std::span<const Slot> inputs_;
  std::span<const Slot> outputs_;
  const RunContext& context_;
  int64_t work_ = 0;
};

struct Plan {
  std::function<void(Call&)> run;
  int64_t scratch_numbers = 0;  // Of eight bytes each.
};

// elementwise.cpp
Plan plan(const op::Map& op, const BindContext& context);
Plan plan(const op::Binary& op, const BindContext& context);
Plan plan(const op::Select& op, const BindContext& context);
Plan plan(const op::Cast& op, const BindContext& context);
Plan plan(const op::Quantize& op, const BindContext& context);
Plan plan(const op::Dequantize& op, const BindContext& context);
Plan plan(const op::Chain& op, const BindContext& context);

// movement.cpp
Plan plan(const op::Transpose& op, const BindContext& context);
Plan plan(const op::Broadcast& op, const BindContext& context);
Plan plan(const op::Slice& op, const BindContext& context);
Plan plan(const op::Pad& op, const BindContext& context);
Plan plan(const op::Concat& op, const BindContext& context);
Plan plan(const op::Gather& op, const BindContext& context);
Plan plan(const op::Scatter& op, const BindContext& context);

// along_axes.cpp
Plan plan(const op::Reduce& op, const BindContext& context);
Plan plan(const op::ArgReduce& op, const BindContext& context);
Plan plan(const op::Cumulative& op, const BindContext& context);
Plan plan(const op::TopK& op, const BindContext& context);

// products.cpp
Plan plan(const op::MatMul& op, const BindContext& context);
Plan plan(const op::Conv& op, const BindContext& context);
Plan plan(const op::ConvTranspose& op, const BindContext& context);
Plan plan(const op::ConvWeightGradient& op, const BindContext& context);

// pool.cpp
Plan plan(const op::Pool& op, const BindContext& context);
Plan plan(const op::PoolGradient& op, const BindContext& context);

// resize.cpp
Plan plan(const op::Resize& op, const BindContext& context);

// sources.cpp
Plan plan(const op::Sizes& op, const BindContext& context);
Plan plan(const op::Iota& op, const BindContext& context);
Plan plan(const op::Random& op, const BindContext& context);

// selection.cpp
Plan plan(const op::NonZero& op, const BindContext& context);
Plan plan(const op::NonMaxSuppression& op, const BindContext& context);

}  // namespace twite::reference

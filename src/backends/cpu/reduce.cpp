// Reduce: one fold for each run of neighbouring axes, from the outermost in.
#include <limits>

#include "backends/cpu/axis_fold.h"
#include "backends/cpu/int8_layers/plain.h"
#include "backends/cpu/operators.h"

namespace twite::cpu {
namespace {

using Reducing = WithKernels<op::Reduce>;

class ReduceStep final : public Step {
 public:
  ReduceStep(const Reducing& reducing, const BindContext& context)
      : reduction_(reducing.op.reduction), results_(element_count(context.outputs[0])) {
    const Dims& axes = reducing.op.axes;
    Dims shape = context.inputs[0];
    count_ = element_count(shape) / results_;
    for (int i = 0; i < axes.size() && count_ > 0;) {
      const auto first = static_cast<int>(axes[i]);
      int last = first;
      while (i < axes.size() && axes[i] == last) ++i, ++last;
      const AxisFold fold(reducing.kernels, element_count(shape, 0, first),
                          element_count(shape, first, last),
                          element_count(shape, last, shape.size()), context.threads, scratch_);
      std::fill(shape.begin() + first, shape.begin() + last, 1);
      stages_.push_back({fold, scratch_.add<float>(i < axes.size() ? element_count(shape) : 0)});
    }
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const bool least = reduction_ == Reduction::kMin;
    const bool most = reduction_ == Reduction::kMax;
    const bool mean = reduction_ == Reduction::kMean;
    if (count_ == 0) {
      const float sum = mean ? std::numeric_limits<float>::quiet_NaN() : 0;
      std::fill_n(context.output<float>(), results_, least ? kInfinity : most ? -kInfinity : sum);
      return;
    }
    const float* x = context.input<float>(0);
    for (const Stage& stage : stages_) {
      const bool last = &stage == &stages_.back();
      float* y = last ? context.output<float>() : stage.result.in(context.scratch);
      stage.fold.run(least  ? kFoldMin
                     : most ? kFoldMax
                            : kFoldSum,
                     x, nullptr, last && mean ? 1 / static_cast<float>(count_) : 1, y,
                     context.scratch, context.team);
      x = y;
    }
  }

 private:
  struct Stage {
    AxisFold fold;
    ScratchSlot<float> result;
  };

  Reduction reduction_;
  int64_t results_;
  int64_t count_ = 0;  // Of the elements behind each result.
  ScratchLayout scratch_;
  std::vector<Stage> stages_;
};

}  // namespace

KernelPtr compile(const op::Reduce& op, const Request& request) {
  if (!request.on_float32()) return compile_on_bytes(op, request);
  if (op.reduction == Reduction::kProduct || op.axes.empty()) return nullptr;
  return make_kernel<ReduceStep>(str("fold ", request.tier), Reducing{request.kernels, op});
}

}  // namespace twite::cpu

// Softmax along the last axis, and normalization over neighbouring axes.
#include <cmath>
#include <optional>

#include "backends/cpu/axis_fold.h"
#include "backends/cpu/operators.h"

namespace twite::cpu {
namespace {

class SoftmaxStep final : public Step {
 public:
  SoftmaxStep(const WithKernels<op::Softmax>& softmax, const BindContext& context)
      : softmax_(softmax), columns_(context.inputs[0][softmax.op.axis]) {
    constexpr int64_t kElementCost = 6;
    split_ = split_work(element_count(context.inputs[0]) / columns_, columns_ * kElementCost,
                        context.threads);
  }

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      softmax_.kernels.softmax_rows(context.input<float>(0) + begin * columns_,
                                    to_size(end - begin), to_size(columns_), softmax_.op.log,
                                    context.output<float>() + begin * columns_);
    });
  }

 private:
  const WithKernels<op::Softmax>& softmax_;
  int64_t columns_;
  Split split_;
};

// Over the middle axis of [outer, rows, columns]: layer normalization has one column, and instance
// normalization one for each channel.
class NormalizeStep final : public Step {
 public:
  NormalizeStep(const WithKernels<op::Normalize>& normalize, const BindContext& context)
      : kernels_(normalize.kernels), op_(normalize.op) {
    const Dims& shape = context.inputs[0];
    const auto first = static_cast<int>(op_.axes[0]);
    const int last = first + op_.axes.size();
    outer_ = element_count(shape, 0, first);
    rows_ = element_count(shape, first, last);
    columns_ = element_count(shape, last, shape.size());
    if (columns_ == 1) {
      split_ = split_work(outer_, 3 * rows_, context.threads);
      return;
    }
    split_ = split_work(outer_ * rows_, columns_, context.threads);
    fold_.emplace(kernels_, outer_, rows_, columns_, context.threads, scratch_);
    mean_ = scratch_.add<float>(outer_ * columns_);
    scale_ = scratch_.add<float>(outer_ * columns_);
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    const float* x = context.input<float>(0);
    float* y = context.output<float>();
    if (!fold_) {
      split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
        kernels_.normalize_rows(x + begin * rows_, to_size(end - begin), to_size(rows_), op_.center,
                                op_.epsilon, y + begin * rows_);
      });
      return;
    }

    float* mean = mean_.in(context.scratch);
    float* scale = scale_.in(context.scratch);
    const float share = 1 / static_cast<float>(rows_);
    if (op_.center) {
      fold_->run(kFoldSum, x, nullptr, share, mean, context.scratch, context.team);
    } else {
      std::fill_n(mean, outer_ * columns_, 0.0F);
    }
    fold_->run(kFoldSquares, x, mean, share, scale, context.scratch, context.team);
    for (int64_t i = 0; i < outer_ * columns_; ++i)
      scale[i] = 1 / std::sqrt(scale[i] + op_.epsilon);

    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t row = begin; row < end;) {
        const int64_t outer = row / rows_;
        const int64_t rows = std::min(end, (outer + 1) * rows_) - row;
        kernels_.scale_columns(x + row * columns_, to_size(rows), to_size(columns_),
                               mean + outer * columns_, scale + outer * columns_,
                               y + row * columns_);
        row += rows;
      }
    });
  }

 private:
  const Kernels& kernels_;
  const op::Normalize& op_;
  int64_t outer_ = 0;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  Split split_;
  ScratchLayout scratch_;
  std::optional<AxisFold> fold_;
  ScratchSlot<float> mean_;
  ScratchSlot<float> scale_;
};

}  // namespace

bool takes_whole(const op::Softmax& op, const Type& x) {
  return x.dtype == DType::kF32 && std::all_of(x.shape.begin() + op.axis + 1, x.shape.end(),
                                               [](const Size& size) { return size == 1; });
}

bool takes_whole(const op::Normalize& op, const Type& x) {
  return x.dtype == DType::kF32 && !op.axes.empty() &&
         op.axes.back() - op.axes[0] + 1 == op.axes.size();
}

KernelPtr compile(const op::Softmax& op, const Request& request) {
  if (!takes_whole(op, request.operand(0))) return nullptr;
  return make_kernel<SoftmaxStep>(str("softmax ", request.tier),
                                  WithKernels<op::Softmax>{request.kernels, op});
}

KernelPtr compile(const op::Normalize& op, const Request& request) {
  if (!takes_whole(op, request.operand(0))) return nullptr;
  return make_kernel<NormalizeStep>(str("normalize ", request.tier),
                                    WithKernels<op::Normalize>{request.kernels, op});
}

}  // namespace twite::cpu

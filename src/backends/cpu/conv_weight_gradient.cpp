// The gradient of a convolution's weights: a product whose sums run over the pixels.
//
// Each element of the window is a row, and each output channel a column, so that vectors run along
// the channels of the result's gradient however few the input has. The sums are then put in the
// weights' order. A pointwise convolution is a plain matrix, and gets that order at once.
#include <optional>

#include "backends/cpu/depthwise.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/padded_image.h"
#include "backends/cpu/scalar_fallback.h"
#include "backends/cpu/strided_copy.h"
#include "backends/cpu/strided_product.h"

namespace twite::cpu {
namespace {

using WeightGradient = WithKernels<op::ConvWeightGradient>;

class WeightGradientStep final : public Step {
 public:
  WeightGradientStep(const WeightGradient& gradient, const BindContext& context)
      : inputs_(context.outputs[0][1]),
        outputs_(context.outputs[0][0] / gradient.op.groups),
        floats_(element_count(context.outputs[0])) {
    const Geometry geometry = window_geometry(gradient.op.window, context, context.inputs[1]);
    if (geometry.pixels() == 0) return;
    const Kernels& kernels = gradient.kernels;
    const int64_t groups = gradient.op.groups;
    const int64_t taps = geometry.taps();
    const int64_t channels = outputs_ * groups;
    const Walk windows = image_.emplace(geometry, context.threads, scratch_).windows();

    if (taps == 1 && windows.is_even() && inputs_ >= std::min<int64_t>(outputs_, kernels.lanes)) {
      group_floats_ = outputs_ * inputs_;
      product_.emplace(kernels,
                       StridedProduct::Layout{.matrices = groups,
                                              .rows = {{outputs_, 1}},
                                              .depth = {{windows.size(), channels}},
                                              .columns = inputs_,
                                              .b_stride = windows.stride(),
                                              .out_stride = inputs_},
                       context.threads, scratch_);
      return;
    }
    group_floats_ = taps * inputs_ * outputs_;
    product_.emplace(kernels,
                     StridedProduct::Layout{.matrices = groups,
                                            .rows = image_->taps_then_channels(inputs_),
                                            .depth = windows,
                                            .columns = outputs_,
                                            .b_stride = channels,
                                            .out_stride = outputs_},
                     context.threads, scratch_);
    sums_ = scratch_.add<float>(floats_);
    const Dims shape{groups, outputs_, inputs_, taps};
    reorder_.emplace(shape, Dims{group_floats_, 1, outputs_, inputs_ * outputs_},
                     dense_strides(shape), sizeof(float), context.threads);
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    if (!product_) {
      std::fill_n(context.output<float>(), floats_, 0.0F);
      return;
    }
    const float* image = image_->make(context.input<float>(0), context.scratch, context.team);
    float* sums = reorder_ ? sums_.in(context.scratch) : context.output<float>();
    const auto operands = [&](int64_t group) {
      const float* x = image + group * inputs_;
      const float* gradient = context.input<float>(1) + group * outputs_;
      return StridedProduct::Operands{
          reorder_ ? x : gradient, reorder_ ? gradient : x, {sums + group * group_floats_}};
    };
    product_->run(operands, context.scratch, context.team);
    if (reorder_) reorder_->run(sums, context.output<float>(), context.team);
  }

 private:
  int64_t inputs_;  // Of one group, as are the outputs.
  int64_t outputs_;
  int64_t floats_;
  int64_t group_floats_ = 0;
  ScratchLayout scratch_;
  std::optional<PaddedImage> image_;
  std::optional<StridedProduct> product_;  // None without pixels.
  std::optional<StridedCopy> reorder_;
  ScratchSlot<float> sums_;
};

}  // namespace

KernelPtr compile(const op::ConvWeightGradient& op, const Request& request) {
  if (!request.on_float32()) return nullptr;
  if (KernelPtr depthwise = compile_depthwise(op, request)) return depthwise;
  KernelPtr tuned = make_kernel<WeightGradientStep>(
      str(op.groups > 1 ? "grouped " : "direct ", join(op.window.kernel, "x"), ' ', request.tier),
      WeightGradient{request.kernels, op});
  return or_scalar(std::move(tuned), request, [window = op.window](const BindContext& context) {
    return PaddedImage::is_wasteful(window_geometry(window, context, context.inputs[1]));
  });
}

}  // namespace twite::cpu

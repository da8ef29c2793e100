#include "backends/cpu/unpacked_conv.h"

#include <optional>

#include "backends/cpu/padded_image.h"
#include "backends/cpu/scalar_fallback.h"
#include "backends/cpu/strided_copy.h"
#include "backends/cpu/strided_product.h"

namespace twite::cpu {
namespace {

// With more channels than this, a tap is a loop that is long enough for the packed product.
constexpr int64_t kMostUnpackedChannels = 16;
// The patches of one band of rows stay in cache until they are added up.
constexpr int64_t kBandFloats = int64_t{1} << 14;

// The windows, as rows, times the weights, each of whose filters is a column as it lies.
class UnpackedConvStep final : public Step {
 public:
  UnpackedConvStep(const WithKernels<op::Conv>& conv, const BindContext& context)
      : epilogue_(conv.op.epilogue),
        inputs_(context.inputs[1][1]),
        outputs_(context.inputs[1][0] / conv.op.groups),
        depth_(element_count(context.inputs[1]) / context.inputs[1][0]),
        image_(window_geometry(conv.op.window, context), context.threads, scratch_),
        product_(conv.kernels,
                 {.matrices = conv.op.groups,
                  .rows = image_.windows(),
                  .depth = image_.channels_then_taps(inputs_),
                  .columns = outputs_,
                  .b_stride = depth_,
                  .b_by_column = true,
                  .out_stride = context.outputs[0].back()},
                 context.threads, scratch_) {}

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    const float* x = image_.make(context.input<float>(0), context.scratch, context.team);
    const auto operands = [&](int64_t group) {
      Destination destination = Destination::of(epilogue_, context).moved(group * outputs_);
      if (destination.bias != nullptr) destination.bias += group * outputs_;
      return StridedProduct::Operands{
          x + group * inputs_, context.input<float>(1) + group * outputs_ * depth_, destination};
    };
    product_.run(operands, context.scratch, context.team);
  }

 private:
  const Epilogue& epilogue_;
  int64_t inputs_;  // Of one group, as are the outputs.
  int64_t outputs_;
  int64_t depth_;
  ScratchLayout scratch_;
  PaddedImage image_;
  StridedProduct product_;
};

// A transposed convolution that is a plain matmul.
class PointwiseTransposeStep final : public Step {
 public:
  PointwiseTransposeStep(const WithKernels<op::ConvTranspose>& conv, const BindContext& context)
      : epilogue_(conv.op.epilogue),
        product_(conv.kernels, layout(context), context.threads, scratch_) {}

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    const StridedProduct::Operands operands{context.input<float>(0), context.input<float>(1),
                                            Destination::of(epilogue_, context)};
    product_.run([&](int64_t /*matrix*/) { return operands; }, context.scratch, context.team);
  }

 private:
  static StridedProduct::Layout layout(const BindContext& context) {
    const int64_t inputs = context.inputs[0].back();
    const int64_t outputs = context.outputs[0].back();
    return {.rows = {{element_count(context.outputs[0]) / outputs, inputs}},
            .depth = {{inputs, 1}},
            .columns = outputs,
            .b_stride = outputs,
            .out_stride = outputs};
  }

  const Epilogue& epilogue_;
  ScratchLayout scratch_;
  StridedProduct product_;
};

// A transposed convolution of a flat image to few channels, which alone would not fill a register
// tile. Each input pixel's whole patch is a row of the product, and the patches are then added up.
// They overlap, so threads share whole images.
class PatchTransposeStep final : public Step {
 public:
  PatchTransposeStep(const WithKernels<op::ConvTranspose>& conv, const BindContext& context)
      : kernels_(conv.kernels),
        epilogue_(conv.op.epilogue),
        geometry_(window_geometry(conv.op.window, context)),
        outputs_(context.outputs[0].back()),
        patch_(round_up(checked_mul(geometry_.taps(), outputs_), kernels_.lanes)),
        reorder_({geometry_.channels, geometry_.taps(), outputs_},
                 {geometry_.taps() * outputs_, 1, geometry_.taps()}, {patch_, outputs_, 1},
                 sizeof(float), context.threads),
        weights_(scratch_.add<float>(checked_mul(geometry_.channels, patch_))) {
    const int64_t height = geometry_.axes[1].input;
    const int64_t width = geometry_.width().input;
    const int64_t depth = geometry_.channels;
    const int64_t image_cost = element_count({height, width, patch_, depth / kernels_.lanes + 1});
    split_ = split_work(geometry_.batch, image_cost, context.threads);
    if (image_cost == 0 || depth == 0) return;

    band_ = std::clamp<int64_t>(kBandFloats / (width * patch_), 1, height);
    const auto layout = [&](int64_t rows) {
      return StridedProduct::Layout{.rows = {{rows * width, depth}},
                                    .depth = {{depth, 1}},
                                    .columns = patch_,
                                    .b_stride = patch_,
                                    .out_stride = patch_};
    };
    ScratchLayout own;
    whole_band_.emplace(kernels_, layout(band_), 1, own);
    if (height % band_ != 0) last_band_.emplace(kernels_, layout(height % band_), 1, own);
    product_scratch_ =
        scratch_.add<std::byte>(checked_cast<int64_t>(own.size().shared), context.threads);
    patches_ = scratch_.add<float>(band_ * width * patch_, context.threads);
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    std::fill_n(weights_.in(context.scratch), geometry_.channels * patch_, 0.0F);
    reorder_.run(context.input<float>(1), weights_.in(context.scratch), context.team);
    split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t image = begin; image < end; ++image) run_image(context, image, worker);
    });
  }

 private:
  void run_image(const RunContext& context, int64_t image, int worker) const {
    const auto& [depth, height, width] = geometry_.axes;
    const int64_t floats = height.output * width.output * outputs_;
    const Destination destination = Destination::of(epilogue_, context).moved(image * floats);
    if (destination.residual != nullptr) {
      std::copy_n(destination.residual, floats, destination.out);
    } else {
      std::fill_n(destination.out, floats, 0.0F);
    }
    float* patches = patches_.in(context.scratch, worker);
    for (int64_t y = 0; y < height.input && whole_band_; y += band_) {
      const int64_t rows = std::min(band_, height.input - y);
      const StridedProduct::Operands operands{
          context.input<float>(0) + (image * height.input + y) * width.input * geometry_.channels,
          weights_.in(context.scratch),
          {patches}};
      (rows == band_ ? whole_band_ : last_band_)
          ->run([&](int64_t /*matrix*/) { return operands; },
                {product_scratch_.in(context.scratch, worker)}, context.team);
      add_patches(patches, y, rows, destination.out);
    }
    if (destination.activation.is_identity()) return;
    apply(kernels_, destination.activation, destination.out, destination.out, to_size(floats));
  }

  // Each call goes down a column, since a load would stall on the store to its left that it
  // overlaps.
  void add_patches(const float* patches, int64_t first_row, int64_t rows, float* out) const {
    const auto& [depth, height, width] = geometry_.axes;
    const int64_t out_row = width.output * outputs_;
    for (int64_t ky = 0; ky < height.kernel; ++ky) {
      const int64_t top = height.source(first_row, ky);
      const int64_t begin = std::max<int64_t>(ceil_div(-top, height.stride), 0);
      const int64_t end = std::min(ceil_div(height.output - top, height.stride), rows);
      for (int64_t x = 0; x < width.input && begin < end; ++x) {
        const int64_t left = width.source(x, 0);
        const int64_t first = std::max<int64_t>(-left, 0);
        const int64_t taps = std::min(width.kernel, width.output - left) - first;
        if (taps <= 0) continue;
        kernels_.add_rows(
            patches + (begin * width.input + x) * patch_ + (ky * width.kernel + first) * outputs_,
            to_size(width.input * patch_),
            out + (top + begin * height.stride) * out_row + (left + first) * outputs_,
            to_size(height.stride * out_row), to_size(end - begin), to_size(taps * outputs_));
      }
    }
  }

  const Kernels& kernels_;
  const Epilogue& epilogue_;
  Geometry geometry_;  // Its source() leads from the input to the result.
  int64_t outputs_;
  int64_t patch_;  // Padded to whole vectors, so that no load or store splits a cache line.
  int64_t band_ = 1;
  StridedCopy reorder_;
  Split split_;
  ScratchLayout scratch_;
  ScratchSlot<float> weights_;
  ScratchSlot<float> patches_;
  ScratchSlot<std::byte> product_scratch_;
  std::optional<StridedProduct> whole_band_;  // None for an empty image.
  std::optional<StridedProduct> last_band_;
};

// Whether the weights change, and this axis of theirs is known to be at most `most`.
bool has_few(const Request& request, int axis, int64_t most) {
  const Size& size = request.operand(1).shape[axis];
  return request.constant(1) == nullptr && size.is_constant() && size.evaluate({}) <= most;
}

}  // namespace

KernelPtr compile_unpacked(const op::Conv& op, const Request& request) {
  const bool pointwise = element_count(op.window.kernel) == 1;
  if (!has_few(request, 1, pointwise ? INT64_MAX : kMostUnpackedChannels)) return nullptr;
  KernelPtr tuned = make_kernel<UnpackedConvStep>(
      str("unpacked ", join(op.window.kernel, "x"), ' ', request.tier),
      WithKernels<op::Conv>{request.kernels, op});
  return or_scalar(std::move(tuned), request, [window = op.window](const BindContext& context) {
    return PaddedImage::is_wasteful(window_geometry(window, context));
  });
}

KernelPtr compile_unpacked(const op::ConvTranspose& op, const Request& request) {
  if (request.constant(1) != nullptr || op.groups != 1) return nullptr;
  const Window& window = op.window;
  const WithKernels<op::ConvTranspose> conv{request.kernels, op};
  const std::string name = str(join(window.kernel, "x"), ' ', request.tier);
  const Shape no_pads(window.pad_begin.size(), 0);
  if (element_count(window.kernel) == 1 && element_count(window.stride) == 1 &&
      window.pad_begin == no_pads && window.pad_end == no_pads) {
    return make_kernel<PointwiseTransposeStep>("unpacked " + name, conv);
  }
  if (window.rank() != 2 || window.dilation[1] != 1 || op.epilogue.bias ||
      !has_few(request, 1, 2 * request.kernels.lanes - 1)) {
    return nullptr;
  }
  return make_kernel<PatchTransposeStep>("patches " + name, conv);
}

}  // namespace twite::cpu

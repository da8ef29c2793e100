// Quantize and Dequantize, between float32 and integers of 8 or 16 bits, with scales of any shape
// but blocks.
#include "backends/cpu/broadcast_rows.h"
#include "backends/cpu/int8_layers/layer.h"

namespace twite::cpu {
namespace {

struct Converting {
  const RunKernel* kernels;  // With one scale, and with one for each element.
  DType integers;
};

class ConvertStep final : public Step {
 public:
  ConvertStep(const Converting& converting, const BindContext& context)
      : integers_(converting.integers),
        axes_(broadcast_axes(context, true)),
        each_(axes_[0].strides[1] != 0),
        kernel_(converting.kernels[each_ ? 1 : 0]),
        count_(element_count(context.outputs[0])),
        split_(split_work(ceil_div(count_, kWidth), kWidth, context.threads)) {}

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      const int64_t columns = axes_[0].size;
      const int64_t stop = std::min(end * kWidth, count_);
      int64_t at = begin * kWidth;
      for (int64_t row = at / columns; at < stop; ++row) {
        const int64_t count = std::min((row + 1) * columns, stop) - at;
        int64_t entry = each_ ? at - row * columns : 0;
        int64_t rest = row;
        for (size_t i = 1; i < axes_.size(); rest /= axes_[i++].size) {
          entry += rest % axes_[i].size * axes_[i].strides[1];
        }
        run_piece(context, at, entry, count);
        at += count;
      }
    });
  }

 private:
  static constexpr int64_t kWidth = Int8LayerKernels::kMostWidth;

  void run_piece(const RunContext& context, int64_t at, int64_t entry, int64_t count) const {
    const float* scales = context.input<float>(1) + entry;
    const auto zero_point = static_cast<int32_t>(load_int(integers_, context.inputs[2], entry));
    kernel_({.in = {context.input<std::byte>(0) + at * kernel_.in_bytes[0], scales,
                    context.input<std::byte>(2) + entry * kernel_.in_bytes[2]},
             .out = context.output<std::byte>() + at * kernel_.out_bytes,
             .count = to_size(count),
             .a = coding_of({integers_, *scales, zero_point})});
  }

  DType integers_;
  std::vector<BroadcastAxis> axes_;
  bool each_;
  const RunKernel& kernel_;
  int64_t count_;
  Split split_;
};

KernelPtr compile_conversion(bool quantizes, int64_t block, const Request& request) {
  const DType integers = request.operand(2).dtype;
  const int bits = dtype_bits(integers);
  if (block != 1 || (bits != 8 && bits != 16) || !is_integer(integers) ||
      request.operand(1).dtype != DType::kF32 ||
      request.operand(0).dtype != (quantizes ? DType::kF32 : integers)) {
    return nullptr;
  }
  const Int8LayerKernels& kernels = int8_layer_kernels(request.isa);
  return make_kernel<ConvertStep>(
      str("convert ", kernels.tier),
      Converting{(quantizes ? kernels.quantize : kernels.dequantize)[bits / 16], integers});
}

}  // namespace

KernelPtr compile(const op::Quantize& op, const Request& request) {
  return compile_conversion(true, op.block, request);
}

KernelPtr compile(const op::Dequantize& op, const Request& request) {
  return compile_conversion(false, op.block, request);
}

}  // namespace twite::cpu

#include "backends/cpu/depthwise.h"

#include "backends/cpu/epilogue.h"
#include "backends/cpu/geometry.h"

namespace twite::cpu {
namespace {

// A longer row is done in pieces, so that its table stays small.
constexpr int64_t kMostPixels = 224;

int64_t packed_floats(const Kernels& kernels, int64_t channels, int64_t taps) {
  return checked_mul(round_up(channels, kernels.lanes), taps);
}

// From [channel][tap] to the blocks of DepthwiseArgs.
void pack(const Kernels& kernels, int64_t channels, int64_t taps, const float* weights,
          float* packed) {
  for (int64_t first = 0; first < channels;) {
    const bool whole = channels - first >= kernels.depthwise_block;
    const int64_t block = whole ? kernels.depthwise_block : kernels.lanes;
    const int64_t begin = std::max<int64_t>(std::min(first, channels - block), 0);
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t c = begin; c < begin + block; ++c) {
        *packed++ = c < channels ? weights[c * taps + tap] : 0;
      }
    }
    first += block;
  }
}

struct Depthwise {
  const Kernels& kernels;
  op::Conv op;
  DepthwiseKernel kernel;
  std::shared_ptr<const Buffer> packed;
};

class DepthwiseStep final : public Step {
 public:
  DepthwiseStep(const Depthwise& depthwise, const BindContext& context)
      : depthwise_(depthwise),
        geometry_(window_geometry(depthwise.op.window, context)),
        walk_(geometry_),
        zeros_(to_size(geometry_.channels)),
        pieces_{geometry_.width().output, ceil_div(geometry_.width().output, kMostPixels)} {
    // A kernel that slides along the row itself wants each input column once.
    if (depthwise.kernel.width > 1) {
      Geometry::Axis& width = walk_.axes[2];
      width.output = entries(width.output);
      width.kernel = width.stride = 1;
    }
    const int64_t longest = pieces_.end(0);
    const int64_t cost = checked_mul(longest * geometry_.channels, geometry_.taps() / 4 + 1);
    split_ = split_work(geometry_.rows() * pieces_.tasks, cost, context.threads);
    table_ =
        scratch_.add<const float*>(checked_mul(walk_.taps(), entries(longest)), context.threads);
    if (!depthwise.packed) {
      packed_ = scratch_.add<float>(
          packed_floats(depthwise.kernels, geometry_.channels, geometry_.taps()));
    }
  }

  size_t scratch_bytes() const override { return scratch_.bytes(); }

  void run(const RunContext& context) const override {
    const int64_t channels = geometry_.channels;
    float* weights =
        depthwise_.packed ? depthwise_.packed->as<float>() : packed_.in(context.scratch);
    if (!depthwise_.packed) {
      pack(depthwise_.kernels, channels, geometry_.taps(), context.input<float>(1), weights);
    }
    const Destination destination = Destination::of(depthwise_.op.epilogue, context);
    split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      const float** table = table_.in(context.scratch, worker);
      for (int64_t item = begin; item < end; ++item) {
        const int64_t row = item / pieces_.tasks;
        const int64_t x = pieces_.begin(item % pieces_.tasks);
        const int64_t pixels = pieces_.end(item % pieces_.tasks) - x;
        const int64_t offset = (row * geometry_.width().output + x) * channels;
        fill_table(walk_, context.input<float>(0), zeros_.data(),
                   row * walk_.width().output + x * depthwise_.kernel.step, entries(pixels), table);
        depthwise_.kernel.run({.table = table,
                               .table_stride = to_size(entries(pixels)),
                               .rows = to_size(walk_.taps()),
                               .pixels = to_size(pixels),
                               .channels = to_size(channels),
                               .weights = weights,
                               .finish = destination.finish(offset, channels, 0)});
        destination.activate(depthwise_.kernels, offset, channels, pixels, channels);
      }
    });
  }

 private:
  // The length of one row of the table.
  int64_t entries(int64_t pixels) const {
    return (pixels - 1) * depthwise_.kernel.step + depthwise_.kernel.width;
  }

  const Depthwise& depthwise_;
  Geometry geometry_;
  Geometry walk_;  // What the table is filled from.
  std::vector<float> zeros_;
  Split pieces_;  // Of one row.
  Split split_;
  ScratchLayout scratch_;
  ScratchSlot<const float*> table_;
  ScratchSlot<float> packed_;
};

}  // namespace

KernelPtr compile_depthwise(const op::Conv& op, const Request& request) {
  const Shape& shape = request.operand(1).shape;
  if (op.groups == 1 || shape[0] != op.groups || shape[1] != 1) return nullptr;

  const Kernels& kernels = request.kernels;
  const Window& window = op.window;
  Depthwise depthwise{kernels, op, kernels.depthwise[0]};
  for (const DepthwiseKernel& kernel : kernels.depthwise) {
    if (kernel.width == window.kernel.back() && kernel.step == window.stride.back() &&
        window.dilation.back() == 1) {
      depthwise.kernel = kernel;
    }
  }
  if (const Constant* weights = request.constant(1)) {
    const int64_t taps = element_count(window.kernel);
    depthwise.packed = request.context.weights.get(
        *weights, {kernels.lanes, kernels.depthwise_block},
        byte_size(DType::kF32, packed_floats(kernels, op.groups, taps)), [&](std::byte* packed) {
          pack(kernels, op.groups, taps, weights->load().as<float>(),
               static_cast<float*>(static_cast<void*>(packed)));
        });
  }
  const int held = depthwise.packed ? 1 : -1;
  return make_kernel<DepthwiseStep>(str("depthwise ", join(window.kernel, "x"), ' ', request.tier),
                                    std::move(depthwise), held);
}

}  // namespace twite::cpu

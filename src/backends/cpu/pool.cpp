// Max, sum and mean pooling, and their gradients.
#include <limits>

#include "backends/cpu/axis_fold.h"
#include "backends/cpu/geometry.h"
#include "backends/cpu/int8_layers/plain.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/scalar_fallback.h"
#include "backends/cpu/work.h"
#include "base/budget_vector.h"

namespace twite::cpu {
namespace {

using Kind = op::Pool::Kind;

constexpr int64_t kTableEntries = 512;

struct Pooling {
  const Kernels& kernels;
  op::Pool op;

  static bool takes_strips() { return true; }
};

// For each output along an axis, one over the number of its taps from `low` up to `high`.
BudgetVector<float> shares(const Geometry::Axis& axis, int64_t low, int64_t high) {
  BudgetVector<float> result(to_size(axis.output));
  for (int64_t o = 0; o < axis.output; ++o) {
    const int64_t start = axis.source(o, 0);
    const int64_t count = std::min(axis.kernel, ceil_div(high - start, axis.dilation)) -
                          std::max<int64_t>(0, ceil_div(low - start, axis.dilation));
    result[to_size(o)] = count > 0 ? 1 / static_cast<float>(count) : 0;
  }
  return result;
}

// What each window's sum is multiplied by.
class WindowScales {
 public:
  WindowScales(const op::Pool& op, const Geometry& geometry, const BindContext& context) {
    for (int i = 0; i < 3 && op.kind != Kind::kMax; ++i) {
      const Geometry::Axis& axis = geometry.axes[i];
      const int own = i - (3 - op.window.rank());
      if (op.kind == Kind::kSum || own < 0) {
        shares_[i].assign(to_size(axis.output), 1);
      } else if (op.kind == Kind::kMean) {
        shares_[i] = shares(axis, 0, axis.input);
      } else {
        shares_[i] = shares(axis, -axis.pad, axis.input + context.evaluate(op.window.pad_end[own]));
      }
    }
  }

  // Not for kMax.
  void fill(int64_t first, int64_t count, float* scale) const {
    const auto& [depth, height, width] = shares_;
    size_t row = to_size(first) / width.size();
    for (size_t x = to_size(first) % width.size(); count > 0; x = 0, ++row) {
      const float outer = depth[row / height.size() % depth.size()] * height[row % height.size()];
      for (; x < width.size() && count > 0; ++x, --count) *scale++ = outer * width[x];
    }
  }

 private:
  std::array<BudgetVector<float>, 3> shares_;
};

class PoolStep final : public Step {
 public:
  PoolStep(const Pooling& pooling, const BindContext& context)
      : max_(pooling.op.kind == Kind::kMax),
        kernel_(max_ ? pooling.kernels.max_pool : pooling.kernels.sum_pool),
        geometry_(window_geometry(pooling.op.window, context)),
        padding_(to_size(geometry_.channels), max_ ? -std::numeric_limits<float>::infinity() : 0),
        block_(std::clamp<int64_t>(kTableEntries / geometry_.taps(), 1, geometry_.pixels())),
        split_(split_work(geometry_.pixels(), checked_mul(geometry_.taps(), geometry_.channels) / 2,
                          context.threads)),
        table_(scratch_.add<const float*>(geometry_.taps() * block_, context.threads)),
        scale_(scratch_.add<float>(block_, context.threads)),
        scales_(pooling.op, geometry_, context) {}

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      const float** table = table_.in(context.scratch, worker);
      float* scale = scale_.in(context.scratch, worker);
      for (int64_t first = begin; first < end; first += block_) {
        const int64_t count = std::min(block_, end - first);
        fill_table(geometry_, context.input<float>(0), padding_.data(), first, count, table);
        if (!max_) scales_.fill(first, count, scale);
        kernel_({.table = table,
                 .table_stride = to_size(count),
                 .taps = to_size(geometry_.taps()),
                 .pixels = to_size(count),
                 .channels = to_size(geometry_.channels),
                 .scale = scale,
                 .out = context.output<float>() + first * geometry_.channels});
      }
    });
  }

 private:
  bool max_;
  void (*kernel_)(const PoolArgs&);
  Geometry geometry_;
  BudgetVector<float> padding_;
  int64_t block_;
  Split split_;
  ScratchLayout scratch_;
  ScratchSlot<const float*> table_;
  ScratchSlot<float> scale_;
  WindowScales scales_;
};

// One window that is the whole image needs no table, and threads can share its pixels.
class GlobalPoolStep final : public Step {
 public:
  GlobalPoolStep(const Pooling& pooling, const Geometry& geometry, int threads)
      : kind_(pooling.op.kind == Kind::kMax ? kFoldMax : kFoldSum),
        fold_(pooling.kernels, geometry.batch, geometry.taps(), geometry.channels, threads,
              scratch_) {
    if (pooling.op.kind == Kind::kMean || pooling.op.kind == Kind::kMeanWithPadding) {
      scale_ = 1 / static_cast<float>(geometry.taps());
    }
  }

  static bool suits(const Geometry& geometry) {
    return std::ranges::all_of(geometry.axes, [](const Geometry::Axis& axis) {
      return axis.output == 1 && axis.kernel == axis.input && axis.dilation == 1 && axis.pad == 0;
    });
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    fold_.run(kind_, context.input<float>(0), nullptr, scale_, context.output<float>(),
              context.scratch, context.team);
  }

 private:
  Fold kind_;
  float scale_ = 1;
  ScratchLayout scratch_;
  AxisFold fold_;
};

class AnyPoolStep final : public Step {
 public:
  AnyPoolStep(const Pooling& pooling, const BindContext& context) {
    const Geometry geometry = window_geometry(pooling.op.window, context);
    if (GlobalPoolStep::suits(geometry)) {
      step_ = std::make_unique<GlobalPoolStep>(pooling, geometry, context.threads);
    } else {
      step_ = std::make_unique<PoolStep>(pooling, context);
    }
  }

  ScratchSize scratch_size() const override { return step_->scratch_size(); }
  void run(const RunContext& context) const override { step_->run(context); }

 private:
  std::unique_ptr<Step> step_;
};

// Whether each input lies in exactly one window.
bool windows_tile(const Geometry& geometry) {
  return std::ranges::all_of(geometry.axes, [](const Geometry::Axis& axis) {
    return axis.kernel == axis.stride && (axis.dilation == 1 || axis.kernel == 1) &&
           axis.source(axis.output, 0) >= axis.input;
  });
}

// Windows may overlap, so threads share whole images.
class PoolGradientStep final : public Step {
 public:
  PoolGradientStep(const Pooling& pooling, const BindContext& context)
      : max_(pooling.op.kind == Kind::kMax),
        kernel_(max_ ? pooling.kernels.max_pool_gradient : pooling.kernels.sum_pool_gradient),
        geometry_(window_geometry(pooling.op.window, context, context.inputs[1])),
        accumulates_(!windows_tile(geometry_)),
        image_floats_(element_count(context.inputs[0]) / geometry_.batch),
        image_windows_(geometry_.pixels() / geometry_.batch),
        block_(std::max<int64_t>(kTableEntries / geometry_.taps(), 1)),
        split_(split_work(geometry_.batch,
                          element_count({image_windows_, geometry_.taps(), geometry_.channels}),
                          context.threads)),
        table_(scratch_.add<const float*>(geometry_.taps() * block_, context.threads)),
        scale_(scratch_.add<float>(block_, context.threads)),
        scales_(pooling.op, geometry_, context) {}

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      const float** table = table_.in(context.scratch, worker);
      float* scale = scale_.in(context.scratch, worker);
      float* out = context.output<float>();
      if (accumulates_) std::fill(out + begin * image_floats_, out + end * image_floats_, 0.0F);
      for (int64_t first = begin * image_windows_; first < end * image_windows_; first += block_) {
        context.team.poll();
        const int64_t count = std::min(block_, end * image_windows_ - first);
        fill_table(geometry_, context.input<float>(0), nullptr, first, count, table);
        if (!max_) scales_.fill(first, count, scale);
        kernel_({.table = table,
                 .table_stride = to_size(count),
                 .taps = to_size(geometry_.taps()),
                 .pixels = to_size(count),
                 .channels = to_size(geometry_.channels),
                 .scale = scale,
                 .gradient = context.input<float>(1) + first * geometry_.channels,
                 .x = context.input<float>(0),
                 .out = out,
                 .accumulate = accumulates_});
      }
    });
  }

 private:
  bool max_;
  void (*kernel_)(const PoolGradientArgs&);
  Geometry geometry_;
  bool accumulates_;
  int64_t image_floats_;
  int64_t image_windows_;
  int64_t block_;
  Split split_;
  ScratchLayout scratch_;
  ScratchSlot<const float*> table_;
  ScratchSlot<float> scale_;
  WindowScales scales_;
};

// A table has every tap, whereas the scalar kernel visits only those on the image.
template <class StepType>
KernelPtr pooling_kernel(const op::Pool& op, const Request& request) {
  constexpr int64_t kFewTaps = 256;
  constexpr int64_t kMostTapsForEachInside = 64;
  const Window& window = op.window;
  KernelPtr tuned = make_kernel<StepType>(
      str(op.kind == Kind::kMax ? "max " : "sum ", join(window.kernel, "x"), ' ', request.tier),
      Pooling{request.kernels, op});
  if (element_count(window.kernel) <= kFewTaps) return tuned;
  return or_scalar(std::move(tuned), request, [window](const BindContext& context) {
    int64_t inside = 1;
    for (int i = 0; i < window.rank(); ++i) {
      inside *= std::min(window.kernel[i], ceil_div(context.inputs[0][i + 1], window.dilation[i]));
    }
    return element_count(window.kernel) / kMostTapsForEachInside > inside;
  });
}

}  // namespace

KernelPtr compile(const op::Pool& op, const Request& request) {
  if (!request.on_float32()) return compile_on_bytes(op, request);
  if (op.kind == Kind::kArgMax) return nullptr;
  return pooling_kernel<AnyPoolStep>(op, request);
}

KernelPtr compile(const op::PoolGradient& op, const Request& request) {
  if (!request.on_float32()) return nullptr;
  return pooling_kernel<PoolGradientStep>(op.pool, request);
}

}  // namespace twite::cpu

// Batch normalization in training: Moments, Standardize and its two gradients, each in one sweep.
//
// Sums are taken in float32 over segments of a few hundred rows, and those are added in float64.
// Their length follows from the sizes alone, so the result does not depend on the threads.
#include <cmath>
#include <numeric>

#include "backends/cpu/operators.h"
#include "backends/cpu/work.h"

namespace twite::cpu {
namespace {

using Standardizing = WithKernels<op::Standardize>;

// A channels-last tensor as the kernels see it. With few channels, several pixels make one row, so
// that rows are whole vectors. What the kernels take for each column is then repeated to match.
class ChannelRows {
 public:
  ChannelRows(const Kernels& kernels, const BindContext& context)
      : channels(context.inputs[0].back()),
        pixels(element_count(context.inputs[0]) / channels),
        columns(row_length(channels, kernels.lanes)) {
    constexpr int64_t kElements = int64_t{1} << 17;
    const int64_t rows = std::clamp<int64_t>(kElements / columns / 16 * 16, 128, 512);
    segment_ = rows * columns;
    segments = ceil_div(pixels * channels, segment_);
    split_ = split_work(segments, segment_, context.threads);
  }

  // Calls body(segment, its offset, its elements) for each one, from the last. That is the part
  // which the step before has left in cache, and the first is where the step after begins.
  template <class Body>
  void for_segments(Team& team, const Body& body) const {
    split_.run(team, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t i = end - 1; i >= begin; --i) body(i, i * segment_, elements(i));
    });
  }

  int64_t elements(int64_t segment) const {
    return std::min(segment_, pixels * channels - segment * segment_);
  }

  // Runs the kernel over `count` elements from `offset` on. The last row may be a short one.
  void sweep(StandardizeKernel kernel, const StandardizeArgs& whole, int64_t offset,
             int64_t count) const {
    const auto part = [&](int64_t first, int64_t rows, int64_t length) {
      StandardizeArgs args = whole;
      args.rows = to_size(rows);
      args.columns = to_size(length);
      args.x += first;
      if (args.gradient != nullptr) args.gradient += first;
      if (args.sums_stride == 0) args.out += first;
      kernel(args);
    };
    const int64_t rest = count % columns;
    part(offset, count / columns, columns);
    if (rest > 0) part(offset + count - rest, 1, rest);
  }

  // The same over all elements, from the first.
  void sweep_all(StandardizeKernel kernel, const StandardizeArgs& whole, Team& team) const {
    split_.run(team, [&](int64_t begin, int64_t end, int /*worker*/) {
      for (int64_t i = begin; i < end; ++i) sweep(kernel, whole, i * segment_, elements(i));
    });
  }

  // From the first pixel of a row to its others.
  void repeat(float* row) const {
    for (int64_t i = channels; i < columns; ++i) row[i] = row[i - channels];
  }

  int64_t channels;
  int64_t pixels;
  int64_t columns;
  int64_t segments = 0;

 private:
  static int64_t row_length(int64_t channels, int64_t lanes) {
    // A longer row hardly feels its last, short vector.
    constexpr int64_t kLong = 128;
    // In a shorter one, each sum would wait for its own last store.
    const int64_t least = 4 * lanes;
    if (channels >= kLong) return channels;
    return round_up(least, std::lcm(channels, lanes));
  }

  int64_t segment_ = 0;  // In elements.
  Split split_;
};

// Each segment sums the deviations from a center of its own, the mean of its first pixels. So the
// squares lose nothing to a mean that is far above the deviation.
class MomentsStep final : public Step {
 public:
  MomentsStep(const Standardizing& state, const BindContext& context)
      : kernels_(state.kernels),
        rows_(state.kernels, context),
        partial_(scratch_.add<float>(checked_mul(rows_.segments, 3 * rows_.columns))),
        totals_(scratch_.add<double>(2 * rows_.channels)) {}

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    const float* x = context.input<float>(0);
    const int64_t columns = rows_.columns;
    float* partial = partial_.in(context.scratch);
    rows_.for_segments(context.team, [&](int64_t segment, int64_t offset, int64_t count) {
      constexpr int64_t kSample = 16;
      float* center = partial + segment * 3 * columns;
      const int64_t sample = std::min(kSample, count / rows_.channels);
      kernels_.fold_columns[kFoldSum](x + offset, to_size(sample), to_size(rows_.channels), nullptr,
                                      1 / static_cast<float>(sample), center);
      rows_.repeat(center);
      std::fill_n(center + columns, 2 * columns, 0.0F);
      rows_.sweep(
          kernels_.sum_deviations,
          {.x = x, .center = center, .out = center + columns, .sums_stride = to_size(columns)},
          offset, count);
    });
    combine(partial, totals_.in(context.scratch), context.output<float>());
  }

 private:
  // Moves each segment's sums to the first one's center.
  void combine(const float* partial, double* totals, float* moments) const {
    const int64_t channels = rows_.channels;
    const int64_t columns = rows_.columns;
    if (rows_.pixels == 0) {
      std::fill_n(moments, 2 * channels, std::numeric_limits<float>::quiet_NaN());
      return;
    }
    std::fill_n(totals, 2 * channels, 0.0);
    for (int64_t segment = 0; segment < rows_.segments; ++segment) {
      const float* center = partial + segment * 3 * columns;
      const int64_t pixels = rows_.elements(segment) / channels;
      for (int64_t c = 0; c < channels; ++c) {
        double sum = 0;
        double squares = 0;
        for (int64_t i = c; i < columns; i += channels) {
          sum += center[columns + i];
          squares += center[2 * columns + i];
        }
        const double shift = double{center[c]} - partial[c];
        const double shifted = sum + shift * static_cast<double>(pixels);
        totals[c] += shifted;
        totals[channels + c] += squares + shift * (sum + shifted);
      }
    }
    const double share = 1 / static_cast<double>(rows_.pixels);
    for (int64_t c = 0; c < channels; ++c) {
      const double mean = totals[c] * share;
      const double variance = totals[channels + c] * share - mean * mean;
      moments[c] = static_cast<float>(partial[c] + mean);
      moments[channels + c] = variance < 0 ? 0 : static_cast<float>(variance);
    }
  }

  const Kernels& kernels_;
  ChannelRows rows_;
  ScratchLayout scratch_;
  ScratchSlot<float> partial_;  // For each segment: its center, its sums and its squares.
  ScratchSlot<double> totals_;
};

// What the steps that have Standardize's four operands share.
class StandardizeBase : public Step {
 public:
  ScratchSize scratch_size() const final { return scratch_.size(); }

 protected:
  StandardizeBase(const Standardizing& state, const BindContext& context)
      : op_(state.op),
        kernels_(state.op.activation.is_identity() ? state.kernels.standardize
                                                   : state.kernels.standardize_clamped),
        rows_(state.kernels, context),
        by_column_(scratch_.add<float>(3 * rows_.columns)) {}

  float reciprocal_deviation(const RunContext& context, int64_t channel) const {
    return 1 / std::sqrt(context.input<float>(1)[rows_.channels + channel] + op_.epsilon);
  }

  StandardizeArgs prepare(const RunContext& context) const {
    float* center = by_column_.in(context.scratch);
    float* factor = center + rows_.columns;
    float* bias = factor + rows_.columns;
    std::copy_n(context.input<float>(1), rows_.channels, center);
    std::copy_n(context.input<float>(3), rows_.channels, bias);
    for (int64_t c = 0; c < rows_.channels; ++c) {
      factor[c] = context.input<float>(2)[c] * reciprocal_deviation(context, c);
    }
    for (float* row : {center, factor, bias}) rows_.repeat(row);
    return {.x = context.input<float>(0),
            .gradient = context.inputs.size() > 4 ? context.input<float>(4) : nullptr,
            .center = center,
            .factor = factor,
            .bias = bias,
            .low = op_.activation.alpha,
            .high = op_.activation.beta,
            .out = context.output<float>()};
  }

  op::Standardize op_;
  const StandardizeKernels& kernels_;
  ChannelRows rows_;
  ScratchLayout scratch_;
  ScratchSlot<float> by_column_;
};

class StandardizeStep final : public StandardizeBase {
 public:
  StandardizeStep(const Standardizing& state, const BindContext& context)
      : StandardizeBase(state, context) {}

  void run(const RunContext& context) const override {
    rows_.sweep_all(kernels_.forward, prepare(context), context.team);
  }
};

class StandardizeSumsStep final : public StandardizeBase {
 public:
  StandardizeSumsStep(const Standardizing& state, const BindContext& context)
      : StandardizeBase(state, context),
        partial_(scratch_.add<float>(checked_mul(rows_.segments, 2 * rows_.columns))),
        totals_(scratch_.add<double>(2 * rows_.columns)) {}

  void run(const RunContext& context) const override {
    const StandardizeArgs whole = prepare(context);
    const int64_t columns = rows_.columns;
    float* partial = partial_.in(context.scratch);
    rows_.for_segments(context.team, [&](int64_t segment, int64_t offset, int64_t count) {
      StandardizeArgs args = whole;
      args.out = partial + segment * 2 * columns;
      args.sums_stride = to_size(columns);
      std::fill_n(args.out, 2 * columns, 0.0F);
      rows_.sweep(kernels_.sums, args, offset, count);
    });

    double* totals = totals_.in(context.scratch);
    std::fill_n(totals, 2 * columns, 0.0);
    for (int64_t segment = 0; segment < rows_.segments; ++segment, partial += 2 * columns) {
      for (int64_t i = 0; i < 2 * columns; ++i) totals[i] += partial[i];
    }
    const int64_t channels = rows_.channels;
    for (int64_t c = 0; c < channels; ++c) {
      double sum = 0;
      double products = 0;
      for (int64_t i = c; i < columns; i += channels) {
        sum += totals[i];
        products += totals[columns + i];
      }
      whole.out[c] = static_cast<float>(sum);
      // Without pixels the moments are NaN, and the sums are still 0.
      whole.out[channels + c] =
          rows_.pixels == 0 ? 0 : static_cast<float>(products * reciprocal_deviation(context, c));
    }
  }

 private:
  ScratchSlot<float> partial_;
  ScratchSlot<double> totals_;
};

class StandardizeGradientStep final : public StandardizeBase {
 public:
  StandardizeGradientStep(const Standardizing& state, const BindContext& context)
      : StandardizeBase(state, context), through_moments_(scratch_.add<float>(2 * rows_.columns)) {}

  void run(const RunContext& context) const override {
    StandardizeArgs args = prepare(context);
    float* offset = through_moments_.in(context.scratch);
    float* slope = offset + rows_.columns;
    const float* sums = context.input<float>(5);
    const float share = -1 / static_cast<float>(rows_.pixels);
    for (int64_t c = 0; c < rows_.channels; ++c) {
      offset[c] = sums[c] * share * args.factor[c];
      slope[c] =
          sums[rows_.channels + c] * share * args.factor[c] * reciprocal_deviation(context, c);
    }
    rows_.repeat(offset);
    rows_.repeat(slope);
    args.offset = offset;
    args.slope = slope;
    rows_.sweep_all(kernels_.gradient, args, context.team);
  }

 private:
  ScratchSlot<float> through_moments_;
};

template <class StepType>
KernelPtr standardizing_kernel(const op::Standardize& op, const Request& request) {
  if (!request.on_float32()) return nullptr;
  return make_kernel<StepType>(str("one sweep ", request.tier), Standardizing{request.kernels, op});
}

}  // namespace

bool takes_whole(const op::Moments& /*op*/, const Type& x) { return x.dtype == DType::kF32; }
bool takes_whole(const op::Standardize& /*op*/, const Type& x) { return x.dtype == DType::kF32; }
bool takes_whole(const op::StandardizeSums& op, const Type& x) {
  return takes_whole(op.forward, x);
}
bool takes_whole(const op::StandardizeGradient& op, const Type& x) {
  return takes_whole(op.forward, x);
}

KernelPtr compile(const op::Moments& /*op*/, const Request& request) {
  return standardizing_kernel<MomentsStep>({}, request);
}

KernelPtr compile(const op::Standardize& op, const Request& request) {
  return standardizing_kernel<StandardizeStep>(op, request);
}

KernelPtr compile(const op::StandardizeSums& op, const Request& request) {
  return standardizing_kernel<StandardizeSumsStep>(op.forward, request);
}

KernelPtr compile(const op::StandardizeGradient& op, const Request& request) {
  return standardizing_kernel<StandardizeGradientStep>(op.forward, request);
}

}  // namespace twite::cpu

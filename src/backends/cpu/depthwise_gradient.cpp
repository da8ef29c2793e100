// The gradient of a depthwise convolution's weights.
//
// The pixels are summed in segments, and then the segments. Their length follows from the sizes
// alone, so the result does not depend on the threads.
#include "backends/cpu/axis_fold.h"
#include "backends/cpu/depthwise.h"
#include "base/budget_vector.h"

namespace twite::cpu {
namespace {

struct DepthwiseCorrelation {
  const Kernels& kernels;
  Window window;
};

class DepthwiseGradientStep final : public Step {
 public:
  DepthwiseGradientStep(const DepthwiseCorrelation& correlation, const BindContext& context)
      : lanes_(correlation.kernels.lanes),
        channels_(context.inputs[0].back()),
        taps_(element_count(correlation.window.kernel)),
        floats_(checked_mul(round_up(channels_, lanes_), taps_)),
        zeros_(to_size(channels_)) {
    const Geometry geometry = window_geometry(correlation.window, context, context.inputs[1]);
    if (geometry.pixels() == 0) return;
    const DepthwiseWalk walk(correlation.kernels, geometry);
    const int64_t pieces = ceil_div(segment_pixels(), walk.longest_piece());
    const Split segments{walk.pieces(), ceil_div(walk.pieces(), pieces)};
    const int64_t cost = checked_mul(pieces * walk.longest_piece() * channels_, taps_ / 4 + 1);
    work_.emplace(
        Work{.walk = walk,
             .ahead = {geometry, walk.pieces()},
             .segments = segments,
             .split = split_work(segments.tasks, cost, context.threads),
             .fold = {correlation.kernels, 1, segments.tasks, floats_, context.threads, scratch_},
             .table = scratch_.add<const float*>(walk.table_entries(), context.threads),
             .partial = scratch_.add<float>(checked_mul(segments.tasks, floats_)),
             .total = scratch_.add<float>(floats_)});
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    if (!work_) {
      std::fill_n(context.output<float>(), channels_ * taps_, 0.0F);
      return;
    }
    const Work& work = *work_;
    float* partial = work.partial.in(context.scratch);
    work.split.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t segment = begin; segment < end; ++segment) {
        sum_segment(work, segment, context, work.table.in(context.scratch, worker),
                    partial + segment * floats_);
      }
    });
    float* total = work.total.in(context.scratch);
    work.fold.run(kFoldSum, partial, nullptr, 1, total, context.scratch, context.team);
    unpack(total, context.output<float>());
  }

 private:
  struct Work {
    DepthwiseWalk walk;
    DepthwiseLookahead ahead;
    Split segments;  // Of the walk's pieces.
    Split split;     // Of the segments.
    AxisFold fold;
    ScratchSlot<const float*> table;
    ScratchSlot<float> partial;
    ScratchSlot<float> total;
  };

  // Few enough to be summed accurately and to be shared out, and far more than their sums.
  int64_t segment_pixels() const {
    constexpr int64_t kElements = int64_t{1} << 17;
    constexpr int64_t kMost = 1024;
    constexpr int64_t kLeastPerTap = 16;
    return std::max(std::min(kElements / channels_, kMost), checked_mul(taps_, kLeastPerTap));
  }

  void sum_segment(const Work& work, int64_t segment, const RunContext& context,
                   const float** table, float* sums) const {
    std::fill_n(sums, floats_, 0.0F);
    for (int64_t i = work.segments.begin(segment); i < work.segments.end(segment); ++i) {
      context.team.poll();  // A segment grows with the square of the window.
      const DepthwiseWalk::Piece piece =
          work.walk.prepare(i, context.input<float>(0), zeros_.data(), table);
      work.walk.kernel().correlate({.table = table,
                                    .table_stride = piece.table_stride,
                                    .rows = work.walk.table_rows(),
                                    .pixels = to_size(piece.pixels),
                                    .channels = to_size(channels_),
                                    .gradient = context.input<float>(1) + piece.first * channels_,
                                    .sums = sums,
                                    .ahead = {work.ahead.of_input(context.input<float>(0), i),
                                              work.ahead.of_output(context.input<float>(1), i)}});
    }
  }

  // From the vectors of CorrelateArgs to [channel][tap].
  void unpack(const float* sums, float* weights) const {
    for (int64_t first = 0; first < channels_; first += lanes_, sums += taps_ * lanes_) {
      const int64_t begin = std::max<int64_t>(std::min(first, channels_ - lanes_), 0);
      for (int64_t c = first; c < std::min(first + lanes_, channels_); ++c) {
        for (int64_t tap = 0; tap < taps_; ++tap) *weights++ = sums[tap * lanes_ + c - begin];
      }
    }
  }

  int64_t lanes_;
  int64_t channels_;
  int64_t taps_;
  int64_t floats_;  // Of one segment's sums.
  BudgetVector<float> zeros_;
  ScratchLayout scratch_;
  std::optional<Work> work_;  // None without pixels.
};

}  // namespace

KernelPtr compile_depthwise(const op::ConvWeightGradient& op, const Request& request) {
  const auto has_one_per_group = [&](size_t i) {
    return request.operand(i).shape.back() == op.groups;
  };
  if (op.groups == 1 || !has_one_per_group(0) || !has_one_per_group(1)) return nullptr;
  return make_kernel<DepthwiseGradientStep>(
      str("depthwise ", join(op.window.kernel, "x"), ' ', request.tier),
      DepthwiseCorrelation{request.kernels, op.window});
}

}  // namespace twite::cpu

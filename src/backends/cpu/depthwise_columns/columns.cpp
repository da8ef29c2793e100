#include "backends/cpu/depthwise_columns/columns.h"

namespace twite::cpu {
namespace {

std::span<const ColumnsKernel> columns_kernels([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (base_tier(isa) == Isa::kAvx512) return kAvx512Columns.all;
#endif
  return {};
}

bool kernel_fits(const ColumnsKernel& kernel, const Geometry& geometry) {
  const auto& [depth, height, width] = geometry.axes;
  const auto slides = [&](const Geometry::Axis& axis) {
    return axis.kernel == kernel.window && axis.stride == kernel.stride && axis.dilation == 1;
  };
  const int64_t overhang = width.source(width.output - 1, width.kernel) - width.input;
  return slides(height) && slides(width) && depth.input * depth.output * depth.kernel == 1 &&
         depth.pad == 0 && !geometry.has_gaps() && width.output >= kernel.columns &&
         std::max(width.pad, overhang) <= kernel.window / 2;
}

}  // namespace

std::optional<DepthwiseColumns> DepthwiseColumns::of(Isa isa, const Kernels& kernels,
                                                     const Geometry& geometry, int threads) {
  // A short strip is mostly its ends. And pixels that are a kilobyte apart meet few sets of a
  // cache.
  constexpr int64_t kLeastRows = 9;
  constexpr int64_t kCrowdingChannels = 256;
  if (geometry.axes[1].output < kLeastRows || geometry.channels < kernels.lanes ||
      geometry.channels % kCrowdingChannels == 0) {
    return std::nullopt;
  }
  const auto cost = [&](const ColumnsKernel& kernel) {
    return ceil_div(geometry.width().output, kernel.columns) * (kernel.columns + 1);
  };
  const ColumnsKernel* best = nullptr;
  for (const ColumnsKernel& kernel : columns_kernels(isa)) {
    if (kernel_fits(kernel, geometry) && (best == nullptr || cost(kernel) < cost(*best))) {
      best = &kernel;
    }
  }
  if (best == nullptr) return std::nullopt;
  return DepthwiseColumns(*best, kernels, geometry, threads);
}

// Each band reads some rows of its neighbours, so they are as few as the threads allow.
DepthwiseColumns::DepthwiseColumns(const ColumnsKernel& kernel, const Kernels& kernels,
                                   const Geometry& geometry, int threads)
    : kernel_(&kernel), kernels_(&kernels), geometry_(geometry) {
  constexpr int64_t kMostRows = 64;
  const int64_t height = geometry.axes[1].output;
  const int64_t row_cost =
      checked_mul(geometry.width().output * geometry.channels, kernel.window - 1);
  const int64_t tasks = split_work(geometry.rows(), row_cost, threads).tasks;
  const int64_t workers = ceil_div(std::min<int64_t>(tasks, threads), geometry.batch);
  bands_ = {height, std::min(round_up(ceil_div(height, kMostRows), workers), height)};
  tasks_ = {geometry.batch * bands_.tasks, std::min(tasks, geometry.batch * bands_.tasks)};
}

void DepthwiseColumns::run(const float* x, const float* weights, const Destination& destination,
                           Team& team) const {
  const Geometry::Axis& height = geometry_.axes[1];
  const Geometry::Axis& width = geometry_.width();
  const int64_t channels = geometry_.channels;
  const int64_t row = width.output * channels;
  tasks_.run(team, [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t image = i / bands_.tasks;
      const int64_t y = bands_.begin(i % bands_.tasks);
      const int64_t rows = bands_.end(i % bands_.tasks) - y;
      const int64_t offset = (image * height.output + y) * row;
      // The last strip steps back over what is done already.
      for (int64_t next = 0; next < width.output; next += kernel_->columns) {
        const int64_t column = std::min(next, width.output - kernel_->columns);
        kernel_->run({.image = x + image * height.input * width.input * channels,
                      .height = static_cast<ptrdiff_t>(height.input),
                      .width = static_cast<ptrdiff_t>(width.input),
                      .channels = to_size(channels),
                      .top = static_cast<ptrdiff_t>(height.source(y, 0)),
                      .left = static_cast<ptrdiff_t>(width.source(column, 0)),
                      .rows = to_size(rows),
                      .weights = weights,
                      .finish = destination.finish(offset + column * channels, channels, 0),
                      .row_stride = to_size(row)});
      }
      destination.activate(*kernels_, offset, channels, rows * width.output, channels);
    }
  });
}

}  // namespace twite::cpu

#include "backends/cpu/depthwise.h"

#include "backends/cpu/cpu.h"
#include "backends/cpu/depthwise_columns/columns.h"
#include "backends/cpu/epilogue.h"
#include "backends/cpu/phases.h"
#include "base/budget_vector.h"
#include "base/cpu.h"

namespace twite::cpu {
namespace {

// A longer row is done in pieces, so that its table stays small.
constexpr int64_t kMostPixels = 224;

struct DepthwisePhase {
  WindowPhase window;
  int64_t offset = 0;  // Of its packed weights.
};

struct Depthwise {
  const Kernels& kernels;
  Window window;
  int64_t channels;
  Epilogue epilogue;
  std::vector<DepthwisePhase> phases;
  std::shared_ptr<const Buffer> packed;
  std::optional<Isa> columns_tier;  // Absent if it may not go in strips of columns.

  bool takes_strips() const { return packed != nullptr; }

  // Each tap belongs to one phase.
  int64_t packed_floats() const {
    return checked_mul(round_up(channels, kernels.lanes), element_count(window.kernel));
  }

  // From [channel][tap] to the blocks of DepthwiseArgs, for one phase after another.
  void pack(const float* weights, float* to) const {
    const int64_t taps = element_count(window.kernel);
    for (const DepthwisePhase& phase : phases) {
      for (int64_t first = 0; first < channels;) {
        const bool whole = channels - first >= kernels.depthwise_block;
        const int64_t block = whole ? kernels.depthwise_block : kernels.lanes;
        const int64_t begin = std::max<int64_t>(std::min(first, channels - block), 0);
        for (const int64_t tap : phase.window.taps) {
          for (int64_t c = begin; c < begin + block; ++c) {
            *to++ = c < channels ? weights[c * taps + tap] : 0;
          }
        }
        first += block;
      }
    }
  }
};

class DepthwiseStep final : public Step {
 public:
  DepthwiseStep(const Depthwise& depthwise, const BindContext& context)
      : depthwise_(depthwise), zeros_(to_size(depthwise.channels)) {
    const Geometry whole = window_geometry(depthwise.window, context);
    if (!depthwise.packed) packed_ = scratch_.add<float>(depthwise.packed_floats());
    if (depthwise.columns_tier) {
      columns_ = DepthwiseColumns::of(*depthwise.columns_tier, depthwise.kernels,
                                      depthwise.phases[0].window.geometry(whole), context.threads);
      if (columns_) return;
    }
    int64_t pieces = 0;
    int64_t cost = 0;
    for (const DepthwisePhase& phase : depthwise.phases) {
      const Geometry geometry = phase.window.geometry(whole);
      if (geometry.pixels() == 0) continue;
      const DepthwiseWalk walk(depthwise.kernels, geometry);
      pieces = std::max(pieces, walk.pieces());
      entries_ = std::max(entries_, walk.table_entries());
      cost = checked_add(
          cost, checked_mul(walk.longest_piece() * depthwise.channels, geometry.taps() / 4 + 1));
      parts_.push_back({geometry, walk, phase.offset});
    }
    split_ = split_work(pieces, cost, context.threads);
    ahead_ = {whole, pieces, std::ssize(parts_)};
    table_ = scratch_.add<const float*>(entries_, context.threads);
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    const int64_t channels = depthwise_.channels;
    float* weights =
        depthwise_.packed ? depthwise_.packed->as<float>() : packed_.in(context.scratch);
    if (!depthwise_.packed) depthwise_.pack(context.input<float>(1), weights);
    const Destination destination = Destination::of(depthwise_.epilogue, context);
    if (columns_) return columns_->run(context.input<float>(0), weights, destination, context.team);
    split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      TableRoom room;
      const float** table = room.or_else(entries_, table_.in(context.scratch, worker));
      for (int64_t item = begin; item < end; ++item) {
        // The phases take turns, since they read the same rows and write between each other.
        int64_t turn = item * std::ssize(parts_);
        for (const Part& part : parts_) {
          const Stretch inputs = ahead_.of_input(context.input<float>(0), turn);
          Stretch outputs = ahead_.of_output(destination.out, turn++);
          if (item >= part.walk.pieces()) continue;
          const DepthwiseWalk::Piece piece =
              part.walk.prepare(item, context.input<float>(0), zeros_.data(), table);
          const int64_t offset = part.geometry.place(piece.first) * channels;
          const int64_t stride = part.geometry.width().step * channels;
          if (outputs.floats == 0 && split_.tasks > 1 && stride == channels) {
            // However small the result is, its lines may be in another core's cache.
            outputs = {destination.out + offset, to_size(piece.pixels * channels)};
          }
          part.walk.kernel().run({.table = table,
                                  .table_stride = piece.table_stride,
                                  .rows = part.walk.table_rows(),
                                  .pixels = to_size(piece.pixels),
                                  .channels = to_size(channels),
                                  .weights = weights + part.offset,
                                  .finish = destination.finish(offset, stride, 0),
                                  .ahead = {inputs, outputs}});
          destination.activate(depthwise_.kernels, offset, stride, piece.pixels, channels);
        }
      }
    });
  }

 private:
  struct Part {
    Geometry geometry;
    DepthwiseWalk walk;
    int64_t offset;
  };

  const Depthwise& depthwise_;
  std::optional<DepthwiseColumns> columns_;  // It takes the place of the parts.
  std::vector<Part> parts_;
  BudgetVector<float> zeros_;
  int64_t entries_ = 0;
  Split split_;
  DepthwiseLookahead ahead_;
  ScratchLayout scratch_;
  ScratchSlot<const float*> table_;
  ScratchSlot<float> packed_;
};

// A convolution and its transpose both have weights of [channels, 1, kernel...].
bool has_depthwise_weights(int64_t groups, const Request& request) {
  const Shape& shape = request.operand(1).shape;
  return groups > 1 && shape[0] == groups && shape[1] == 1;
}

KernelPtr depthwise_in_phases(Depthwise depthwise, std::vector<WindowPhase> phases,
                              const Request& request) {
  if (phases.empty()) return nullptr;
  const Kernels& kernels = request.kernels;
  // Together they are the order of the packed weights.
  std::vector<int64_t> order{kernels.lanes, kernels.depthwise_block};
  int64_t offset = 0;
  for (WindowPhase& phase : phases) {
    order.insert(order.end(), phase.taps.begin(), phase.taps.end());
    order.push_back(-1);
    const int64_t floats =
        checked_mul(round_up(depthwise.channels, kernels.lanes), std::ssize(phase.taps));
    depthwise.phases.push_back({std::move(phase), offset});
    offset = checked_add(offset, floats);
  }
  if (const Constant* weights = request.constant(1)) {
    depthwise.packed = request.context.weights.get(
        *weights, order, byte_size(DType::kF32, depthwise.packed_floats()), [&](std::byte* packed) {
          depthwise.pack(weights->load().as<float>(),
                         static_cast<float*>(static_cast<void*>(packed)));
        });
  }
  if (depthwise.phases.size() == 1 && !request.context.is_off(kColumnsOptimization)) {
    depthwise.columns_tier = request.isa;
  }
  const int held = depthwise.packed ? 1 : -1;
  std::string name = str("depthwise ", join(depthwise.window.kernel, "x"), ' ', request.tier);
  return make_kernel<DepthwiseStep>(std::move(name), std::move(depthwise), held);
}

}  // namespace

DepthwiseWalk::DepthwiseWalk(const Kernels& kernels, const Geometry& geometry)
    : kernel_(kernels.depthwise),
      walk_(geometry),
      of_row_{geometry.width().output, ceil_div(geometry.width().output, kMostPixels)} {
  Geometry::Axis& width = walk_.axes[2];
  for (const DepthwiseKernel& kernel : kernels.depthwise) {
    if (kernel.width == width.kernel && kernel.step == width.stride && width.dilation == 1) {
      kernel_ = &kernel;
    }
  }
  // A kernel that slides along the row itself wants each input column once.
  if (kernel_->width > 1) {
    width.output = entries(width.output);
    width.kernel = width.stride = 1;
  }
}

DepthwiseWalk::Piece DepthwiseWalk::prepare(int64_t piece, const float* image, const float* zeros,
                                            const float** table) const {
  const int64_t row = piece / of_row_.tasks;
  const int64_t x = of_row_.begin(piece % of_row_.tasks);
  const int64_t pixels = of_row_.end(piece % of_row_.tasks) - x;
  fill_table(walk_, image, zeros, row * walk_.width().output + x * kernel_->step, entries(pixels),
             table);
  return {row * of_row_.items + x, pixels, to_size(entries(pixels))};
}

DepthwiseLookahead::DepthwiseLookahead(const Geometry& geometry, int64_t pieces,
                                       int64_t turns_each) {
  // In level 2 caches. Smaller tensors are near enough for a tile's own loads.
  constexpr int64_t kLeastCaches = 2;
  const auto& [depth, height, width] = geometry.axes;
  const int64_t row = width.input * geometry.channels;
  const int64_t inputs = geometry.batch * depth.input * height.input * row;
  const int64_t outputs = geometry.pixels() * geometry.channels;
  const auto cache = static_cast<int64_t>(l2_cache_bytes() / sizeof(float));
  if (inputs + outputs < kLeastCaches * cache) return;
  const auto pace = [&](int64_t floats, int64_t lead) {
    const double each = static_cast<double>(floats) / static_cast<double>(pieces * turns_each);
    return Pace{floats, std::max(lead, floats / pieces), each};
  };
  // The row after the last that the first window reaches.
  const int64_t reached = height.source(0, height.kernel - 1) + 1;
  input_ = pace(inputs, height.input > 1 ? std::min(reached, height.input) * row : 0);
  output_ = pace(outputs, 0);
}

Stretch DepthwiseLookahead::Pace::at(const float* tensor, int64_t turn) const {
  const auto place = [&](int64_t at) {
    return std::min(lead + static_cast<int64_t>(each * static_cast<double>(at)), floats);
  };
  return {tensor + place(turn), to_size(place(turn + 1) - place(turn))};
}

KernelPtr compile_depthwise(const op::Conv& op, const Request& request) {
  if (!has_depthwise_weights(op.groups, request)) return nullptr;
  return depthwise_in_phases({request.kernels, op.window, op.groups, op.epilogue},
                             {whole_phase(op.window)}, request);
}

KernelPtr compile_depthwise(const op::ConvTranspose& op, const Request& request) {
  if (!has_depthwise_weights(op.groups, request)) return nullptr;
  return depthwise_in_phases({request.kernels, op.window, op.groups, op.epilogue},
                             transposed_phases(op.window), request);
}

}  // namespace twite::cpu

// Integer convolution with one input channel in each group. kernels.h tells how.
#include <cstring>
#include <numeric>

#include "backends/cpu/functions.h"
#include "backends/cpu/int8_depthwise/packing.h"
#include "backends/cpu/int8_depthwise/tiling.h"

namespace twite::cpu {
namespace {

// A tile of about the level 1 cache. Smaller ones stage their shared borders too often.
constexpr int64_t kStagedBytes = 32 * 1024;
// Each strip has a fixed cost, and a row in the cache for each of these.
constexpr int64_t kMostTileRows = 16;
// A tile takes whole cache lines of each pixel.
constexpr int64_t kTileChannels = 64;
// The sum of this many products of nine bits fits an int32 with room to spare.
constexpr int64_t kMostDepthwiseTaps = 4096;
// With one input channel and more outputs, the ordinary product is faster.
constexpr int64_t kMostLoneMultiplier = 16;

struct Int8Depthwise {
  const Kernels& kernels;
  PackedDepthwise packed;
  op::Conv op;
  Coded input;
  bool is_signed;
  bool to_floats;

  size_t residual_operand() const { return op.epilogue.bias ? 3 : 2; }
};

// The length of equal pieces of `total`, which is a multiple, and not much more than `most`.
int64_t even_piece(int64_t total, int64_t most, int64_t multiple) {
  const int64_t pieces = ceil_div(total, std::max(most, multiple));
  return std::min(round_up(ceil_div(total, pieces), multiple), total);
}

// How many places `outputs` take along an axis, near enough.
int64_t staged_places(const Geometry::Axis& axis, int64_t outputs) {
  return std::min(outputs * axis.kernel, axis.source(outputs - 1, axis.kernel - 1) + axis.pad + 1);
}

class Int8DepthwiseStep final : public Step {
 public:
  Int8DepthwiseStep(const Int8Depthwise& depthwise, const BindContext& context)
      : depthwise_(depthwise),
        packed_(depthwise.packed),
        form_(*packed_.form),
        geometry_(window_geometry(depthwise.op.window, context)),
        strips_(depthwise.to_floats ? form_.to_floats
                : packed_.slides    ? form_.sliding[depthwise.op.window.stride[0] - 1]
                                    : form_.any_window),
        staged_size_(form_.stages_bytes() ? 1 : 2),
        result_size_(depthwise.to_floats ? sizeof(float) : 1),
        multiplier_(to_size(packed_.channels / geometry_.channels)),
        scale_step_(element_count(context.inputs[depthwise.input.scale_operand]) > 1 ? 1 : 0) {
    auto& [depth, height, width] = geometry_.axes;
    // Strips walk down the rows, so a lone row is taken as a column.
    if (height.input == 1 && height.output == 1 && height.kernel == 1) std::swap(height, width);
    const int64_t results = element_count(context.outputs[0]);
    const int64_t cost = checked_mul(results, ceil_div(geometry_.taps() + 3, 12));
    const int threads = split_work(cost, 1, context.threads).tasks > 1 ? context.threads : 1;
    choose_tiles(threads);
    for (size_t i = 0; i < packed_.taps.size(); ++i) {
      const int64_t tap =
          packed_.slides ? static_cast<int64_t>(i % 9) : std::max<int64_t>(packed_.taps[i], 0);
      taps_.push_back(rows_.place_of_tap(tap / width.kernel) +
                      columns_.place_of_tap(tap % width.kernel));
    }

    const int64_t tiles =
        element_count({geometry_.batch, rows_.tiles(), columns_.tiles(), slices_});
    split_ = split_work(tiles, ceil_div(cost, tiles), threads);
    const int64_t spare =
        checked_mul(static_cast<int64_t>(rows_.output_step()), StripArgs::kSpareRows);
    staged_ = scratch_.add<std::byte>(
        checked_mul(checked_add(rows_.elements(), spare), static_cast<int64_t>(staged_size_)),
        context.threads);
    tail_ = scratch_.add<std::byte>(
        static_cast<int64_t>(rows_.length(0) * form_.strip * result_size_), context.threads);
    const Epilogue& epilogue = depthwise.op.epilogue;
    if (depthwise.to_floats && (epilogue.residual || !epilogue.activation.is_identity())) {
      epilogue_ = split_work(results, 1, context.threads);
    }
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      const int64_t down = rows_.tiles();
      const int64_t across = columns_.tiles();
      Tile tile{begin / slices_ / across / down, begin / slices_ / across % down,
                begin / slices_ % across, begin % slices_};
      for (int64_t i = begin; i < end; ++i) {
        run_tile(context, tile, worker);
        if (++tile.slice < slices_) continue;
        tile.slice = 0;
        if (++tile.column < across) continue;
        tile.column = 0;
        if (++tile.row < down) continue;
        tile.row = 0;
        ++tile.image;
      }
    });
    if (epilogue_.items > 0) run_epilogue(context);
  }

 private:
  struct Tile {
    int64_t image;
    int64_t row;
    int64_t column;
    int64_t slice;  // Of the channels.
  };

  void choose_tiles(int threads) {
    const auto& [depth, height, width] = geometry_.axes;
    const auto strip = static_cast<int64_t>(form_.strip);
    const int64_t channels = packed_.channels;
    const int64_t budget = kStagedBytes / static_cast<int64_t>(staged_size_);
    const bool shares_lines = channels % kTileChannels != 0 && channels < 3 * kTileChannels;
    const bool whole = packed_.flat || multiplier_ > 1 || shares_lines;
    slice_ = whole ? channels : even_piece(channels, kTileChannels, strip);

    // Threads share the rows, as in the layers before and after, so that each meets its own data.
    int64_t most_rows = width.output == 1 ? 4 * kMostTileRows : kMostTileRows;
    most_rows = std::min(most_rows / std::min(height.stride, height.kernel),
                         ceil_div(height.output, ceil_div(threads, geometry_.batch)));
    const int64_t rows = even_piece(height.output, most_rows, packed_.slides ? 2 : 4);
    const int64_t pixels = budget / staged_places(height, rows);
    const int64_t fitting = (pixels / slice_ - 2) / std::min(width.stride, width.kernel);
    const int64_t columns = even_piece(width.output, std::max<int64_t>(fitting, 4),
                                       packed_.flat ? strip / std::gcd(channels, strip) : 1);
    if (!whole) {
      const int64_t room = pixels / staged_places(width, columns) / kTileChannels * kTileChannels;
      slice_ = even_piece(channels, std::max(room, kTileChannels), strip);
    }
    slices_ = ceil_div(channels, slice_);
    columns_ = {width, columns, slice_, strip, packed_.flat};
    pitch_ = round_up(columns_.elements(), strip);
    rows_ = {height, rows, pitch_, 0, false};
  }

  void run_tile(const RunContext& context, const Tile& tile, int worker) const {
    const auto& [depth, height, width] = geometry_.axes;
    const size_t channels = to_size(packed_.channels);
    const size_t start = to_size(tile.slice * slice_);
    const size_t first = packed_.flat ? 0 : std::min(start, channels - form_.strip);
    const size_t count = std::min(start + to_size(slice_), channels) - first;
    std::byte* staged = staged_.in(context.scratch, worker);
    stage(context, tile, first, count, staged);

    const size_t out_row = to_size(width.output) * channels;
    const size_t row = to_size(tile.image * height.output) + rows_.first(tile.row);
    std::byte* out =
        context.output<std::byte>() +
        (row * out_row + columns_.first(tile.column) * channels + first) * result_size_;
    const std::byte* blocks = packed_.buffer->data();
    const Coded& input = depthwise_.input;
    StripArgs args{
        .in = staged,
        .in_row = rows_.output_step(),
        .in_run = columns_.output_step(),
        .taps = taps_.data(),
        .terms = taps_.size() / form_.group,
        .blocks = blocks + start / form_.strip * packed_.block_bytes,
        .blocks_end = blocks + to_size(packed_.blocks) * packed_.block_bytes,
        .block_bytes = packed_.block_bytes,
        .out = out,
        .out_row = out_row,
        .out_run = channels,
        .rows = rows_.length(tile.row),
        .runs = columns_.length(tile.column),
        .length = count,
        .range = packed_.range,
        .gain = input.grid ? input.grid->scale
                           : context.input<float>(input.scale_operand)[tile.image * scale_step_]};
    if (packed_.flat) {
      run_flat(args, tail_.in(context.scratch, worker));
    } else {
      strips_(args);
    }
  }

  void stage(const RunContext& context, const Tile& tile, size_t first, size_t count,
             std::byte* staged) const {
    const auto& [depth, height, width] = geometry_.axes;
    const Coded& input = depthwise_.input;
    const size_t pixel = to_size(geometry_.channels);
    const size_t row = to_size(width.input) * pixel;
    const uint8_t* image = context.input<uint8_t>(0) + to_size(tile.image * height.input) * row;
    const auto zero_point = static_cast<int32_t>(
        input.grid ? input.grid->zero_point
                   : load_int(depthwise_.is_signed ? DType::kI8 : DType::kU8,
                              context.inputs[input.scale_operand + 1], tile.image * scale_step_));
    for (const StagedAxis::Piece& down : rows_.pieces(tile.row)) {
      for (const StagedAxis::Piece& across : columns_.pieces(tile.column)) {
        form_.stage({.in = image + down.source * row + across.source * pixel + first,
                     .in_row = rows_.source_step() * row,
                     .in_pixel = columns_.source_step() * pixel,
                     .out = staged + (down.place + across.place) * staged_size_,
                     .out_row = to_size(pitch_),
                     .out_pixel = to_size(slice_),
                     .rows = down.span,
                     .columns = across.span,
                     .channels = multiplier_ > 1 ? pixel : count,
                     .multiplier = multiplier_,
                     .zero_point = zero_point,
                     .is_signed = depthwise_.is_signed});
      }
    }
  }

  // All of a row's pixels are one run. What is left after its whole strips goes through `tail`.
  void run_flat(StripArgs args, std::byte* tail) const {
    const size_t left = args.runs * args.length % form_.strip;
    const size_t whole = args.runs * args.length - left;
    args.runs = 1;
    args.length = whole;
    strips_(args);
    if (left == 0) return;
    std::byte* out = static_cast<std::byte*>(args.out) + whole * result_size_;
    const size_t out_row = std::exchange(args.out_row, form_.strip);
    args.in = static_cast<const std::byte*>(args.in) + whole * staged_size_;
    args.blocks += whole / form_.strip % to_size(packed_.blocks) * args.block_bytes;
    args.out = tail;
    args.length = form_.strip;
    strips_(args);
    for (size_t row = 0; row < args.rows; ++row) {
      std::memcpy(out + row * out_row * result_size_, tail + row * form_.strip * result_size_,
                  left * result_size_);
    }
  }

  void run_epilogue(const RunContext& context) const {
    const Epilogue& epilogue = depthwise_.op.epilogue;
    epilogue_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      float* y = context.output<float>() + begin;
      if (epilogue.residual) {
        apply(depthwise_.kernels, BinaryFn::kAdd, y,
              context.input<float>(depthwise_.residual_operand()) + begin, y, to_size(end - begin));
      }
      if (!epilogue.activation.is_identity()) {
        apply(depthwise_.kernels, epilogue.activation, y, y, to_size(end - begin));
      }
    });
  }

  const Int8Depthwise& depthwise_;
  const PackedDepthwise& packed_;
  const DepthwiseForm& form_;
  Geometry geometry_;
  void (*strips_)(const StripArgs&);
  size_t staged_size_;  // These two are the bytes of an element.
  size_t result_size_;
  size_t multiplier_;
  int64_t scale_step_;  // From one image's scale to the next one's.
  int64_t slice_ = 0;   // The channels of a tile.
  int64_t slices_ = 0;
  int64_t pitch_ = 0;  // Of the staged rows.
  StagedAxis rows_;
  StagedAxis columns_;
  std::vector<size_t> taps_;
  Split split_;
  Split epilogue_;
  ScratchLayout scratch_;
  ScratchSlot<std::byte> staged_;
  ScratchSlot<std::byte> tail_;
};

class Int8DepthwiseKernel final : public Kernel {
 public:
  explicit Int8DepthwiseKernel(Int8Depthwise depthwise) : depthwise_(std::move(depthwise)) {}

  std::string name() const override {
    return str("int8 depthwise ", join(depthwise_.op.window.kernel, "x"), ' ',
               depthwise_.packed.form->tier);
  }
  std::optional<DType> arithmetic() const override {
    return depthwise_.is_signed ? DType::kI8 : DType::kU8;
  }
  bool holds(size_t operand) const override {
    const size_t scale = depthwise_.input.scale_operand;
    if (operand == scale || operand == scale + 1) return depthwise_.input.grid.has_value();
    return operand != 0 &&
           !(depthwise_.op.epilogue.residual && operand == depthwise_.residual_operand());
  }
  std::unique_ptr<Step> bind(const BindContext& context) const override {
    return std::make_unique<Int8DepthwiseStep>(depthwise_, context);
  }

 private:
  Int8Depthwise depthwise_;
};

}  // namespace

KernelPtr compile_int8_depthwise(const QuantizedNode& node, const Request& request) {
  const auto* conv = std::get_if<op::Conv>(&node.inner);
  if (conv == nullptr || conv->window.rank() > 2) return nullptr;
  if (node.result.grid && node.result.grid->dtype == DType::kI32) return nullptr;
  const Dims& shape = request.constant(1)->shape();
  if (shape[1] != 1 || shape[0] == 0 || (conv->groups == 1 && shape[0] > kMostLoneMultiplier) ||
      element_count(conv->window.kernel) > kMostDepthwiseTaps) {
    return nullptr;
  }
  std::optional<PackedDepthwise> packed = pack_depthwise(node, request);
  if (!packed) return nullptr;
  return std::make_unique<Int8DepthwiseKernel>(
      Int8Depthwise{request.kernels, std::move(*packed), *conv, node.operands[0],
                    is_signed(request.operand(0).dtype), !node.result.is_quantized()});
}

}  // namespace twite::cpu

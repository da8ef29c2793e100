// Nearest and linear Resize on bytes, along one axis or two neighbours: [outer, rows, columns,
// channels]. A linear one widens each input row once, and blends two of those for each output row.
#include "backends/cpu/int8_layers/layer.h"
#include "backends/cpu/short_copy.h"
#include "base/budget_vector.h"
#include "base/error.h"
#include "graph/resample.h"

namespace twite::cpu {
namespace {

struct ByteResizing {
  op::Resize op;
  ByteLayer layer;
  ByteMap chosen;  // What becomes of a nearest byte.
};

BudgetVector<BlendArgs::Taps> blend_taps(const op::Resize& op, const op::Resize::Axis& axis,
                                         const BindContext& context) {
  const Resampling table =
      resampling(op, axis, context.inputs[0][axis.axis], context.outputs[0][axis.axis]);
  const size_t second = to_size(table.taps) - 1;
  BudgetVector<BlendArgs::Taps> taps;
  taps.reserve(table.index.size() / to_size(table.taps));
  for (size_t i = 0; i < table.index.size(); i += second + 1) {
    taps.push_back({{to_size(table.index[i]), to_size(table.index[i + second])},
                    {table.weight[i], second > 0 ? table.weight[i + second] : 0}});
  }
  return taps;
}

class ByteResizeStep final : public Step {
 public:
  ByteResizeStep(const ByteResizing& resizing, const BindContext& context) : resizing_(resizing) {
    const op::Resize& op = resizing.op;
    const Dims& shape = context.inputs[0];
    if (element_count(shape) == 0) {
      fail(Code::kInvalidInput, "cannot resize the empty ", shape, " to ", context.outputs[0]);
    }
    const int last = op.axes.back().axis;
    columns_ = blend_taps(op, op.axes.back(), context);
    if (op.axes.size() == 2) {
      rows_ = blend_taps(op, op.axes[0], context);
      height_ = to_size(shape[op.axes[0].axis]);
    }
    channels_ = to_size(element_count(shape, last + 1, shape.size()));
    in_row_ = to_size(shape[last]) * channels_;
    out_row_ = columns_.size() * channels_;
    const auto out_row = static_cast<int64_t>(out_row_);
    split_ = split_work(element_count(context.outputs[0], 0, last), out_row / (blends() ? 1 : 4),
                        context.threads);
    if (!blends()) return;
    constexpr int64_t kSlack = Int8LayerKernels::kMostWidth;
    floats_ = scratch_.add<float>(static_cast<int64_t>(in_row_) + kSlack, context.threads);
    for (ScratchSlot<float>& slot : widened_)
      slot = scratch_.add<float>(out_row + kSlack, context.threads);
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    split_.run(context.team, [&](int64_t begin, int64_t end, int worker) {
      const uint8_t* held[2] = {};
      for (size_t row = to_size(begin); row < to_size(end); ++row) {
        const BlendArgs::Taps& taps = rows_[row % rows_.size()];
        const uint8_t* image = context.input<uint8_t>(0) + row / rows_.size() * height_ * in_row_;
        uint8_t* out = context.output<uint8_t>() + row * out_row_;
        if (blends()) {
          blend_row(context, worker, image, taps, held, out);
        } else {
          const uint8_t* in = image + taps.index[0] * in_row_;
          choose_row(in, std::exchange(held[0], in) == in, out);
        }
      }
    });
  }

 private:
  bool blends() const { return resizing_.op.filter == op::Resize::Filter::kLinear; }

  void choose_row(const uint8_t* in, bool as_before, uint8_t* out) const {
    if (as_before) {
      std::memcpy(out, out - out_row_, out_row_);
      return;
    }
    const size_t channels = channels_;
    uint8_t* to = out;
    for (const BlendArgs::Taps& taps : columns_) {
      copy_short(to, in + taps.index[0] * channels, channels);
      to += channels;
    }
    resizing_.chosen.apply(out, out, to - out);
  }

  // `held` tells which input rows are in `widened_`: an even one, and an odd one.
  void blend_row(const RunContext& context, int worker, const uint8_t* image,
                 const BlendArgs::Taps& taps, const uint8_t** held, uint8_t* out) const {
    const ByteLayer& layer = resizing_.layer;
    RunArgs args{.out = out,
                 .count = out_row_,
                 .a = {.scale = taps.weight[0]},
                 .b = {.scale = taps.weight[1]},
                 .offset = layer.result.offset(),
                 .range = layer.result.range()};
    for (size_t i = 0; i < 2; ++i) {
      const uint8_t* in = image + taps.index[i] * in_row_;
      const size_t slot = taps.index[i] % 2;
      float* widened = widened_[slot].in(context.scratch, worker);
      args.in[i] = widened;
      if (std::exchange(held[slot], in) == in) continue;
      Coding coding = coding_of(layer.input);
      coding.scale /= layer.result.grid.scale;
      float* floats = floats_.in(context.scratch, worker);
      layer.kernels.dequantize[0][0]({.in = {in}, .out = floats, .count = in_row_, .a = coding});
      layer.kernels.blend_pixels({floats, columns_.data(), columns_.size(), channels_, widened});
    }
    layer.kernels.blend(args);
  }

  const ByteResizing& resizing_;
  BudgetVector<BlendArgs::Taps> rows_{{{0, 0}, {1, 0}}};
  BudgetVector<BlendArgs::Taps> columns_;
  size_t height_ = 1;  // Of the input.
  size_t channels_ = 0;
  size_t in_row_ = 0;
  size_t out_row_ = 0;
  Split split_;
  ScratchLayout scratch_;
  ScratchSlot<float> floats_;
  std::array<ScratchSlot<float>, 2> widened_;
};

}  // namespace

bool takes_bytes(const op::Resize& op) {
  const bool few_taps = op.filter == op::Resize::Filter::kNearest ||
                        (op.filter == op::Resize::Filter::kLinear && !op.antialias);
  return few_taps && op.coordinates != op::Resize::Coordinates::kCropAndResize &&
         (op.axes.size() == 1 || (op.axes.size() == 2 && op.axes[0].axis + 1 == op.axes[1].axis));
}

KernelPtr compile_layer(const op::Resize& op, const ByteLayer& layer) {
  const bool nearest = op.filter == op::Resize::Filter::kNearest;
  return make_int8_kernel<ByteResizeStep>(
      str(nearest ? "int8 nearest " : "int8 linear through float32 ", layer.kernels.tier),
      nearest ? layer.input.dtype : DType::kF32, 1,
      ByteResizing{op, layer, {layer.kernels, layer.input, layer.result}});
}

}  // namespace twite::cpu

// Pool and Reduce on bytes. A reduction is a pooling whose window is the whole of one axis.
#include <cmath>

#include "backends/cpu/geometry.h"
#include "backends/cpu/int8_layers/layer.h"
#include "backends/cpu/int8_layers/lines.h"
#include "base/budget_vector.h"

namespace twite::cpu {
namespace {

struct Folding {
  ByteLayer layer;
  std::variant<op::Pool, op::Reduce> op;
  Reduction reduction;
  uint8_t of_nothing;
  ByteMap chosen;  // What becomes of the byte that kMin or kMax chose.

  bool sums() const { return reduction == Reduction::kSum || reduction == Reduction::kMean; }
};

// Neighbouring outputs along an axis, whose windows the input's ends cut alike.
struct ClippedRun {
  int64_t outputs;
  int64_t source;  // Of the first one's first tap inside.
  int64_t taps;
  int64_t divisor;
};

// With `padded_end`, padding up to there counts in the divisor.
BudgetVector<ClippedRun> clipped_runs(const Geometry::Axis& axis, std::optional<int64_t> padded_end,
                                      int64_t longest) {
  // How many of an output's taps lie before the input, before its end, and before the padded end.
  const auto cuts_at = [&](int64_t o) {
    const auto taps_before = [&](int64_t place) {
      return std::clamp<int64_t>(ceil_div(place - axis.source(o, 0), axis.dilation), 0,
                                 axis.kernel);
    };
    return std::array{taps_before(0), taps_before(axis.input),
                      padded_end ? taps_before(*padded_end) : 0};
  };
  BudgetVector<ClippedRun> runs;
  for (int64_t o = 0; o < axis.output; o += runs.back().outputs) {
    // Each of the three only falls along the axis, so strides that double and halve find the end.
    const auto cuts = cuts_at(o);
    const int64_t most = std::min(longest, axis.output - o);
    int64_t outputs = 1;
    for (int64_t more = 1; more > 0;) {
      const bool alike = outputs + more <= most && cuts_at(o + outputs + more - 1) == cuts;
      if (alike) outputs += more;
      more = alike ? 2 * more : more / 2;
    }
    const int64_t taps = cuts[1] - cuts[0];
    runs.push_back({outputs, axis.source(o, cuts[0]), taps, padded_end ? cuts[2] : taps});
  }
  return runs;
}

Geometry reduction_geometry(const op::Reduce& op, const Dims& shape) {
  const auto first = static_cast<int>(op.axes[0]);
  const int last = first + op.axes.size();
  const int64_t length = element_count(shape, first, last);
  const int64_t outer = element_count(shape, 0, first);
  Geometry geometry{.batch = outer, .channels = element_count(shape, last, shape.size())};
  geometry.axes[2] = {.input = length, .kernel = length};
  return geometry;
}

class ByteFoldStep final : public Step {
 public:
  ByteFoldStep(const Folding& folding, const BindContext& context)
      : folding_(folding),
        coding_(coding_of(folding.layer.input)),
        inputs_(element_count(context.inputs[0])) {
    std::optional<int64_t> padded_ends[2];
    if (const auto* pool = std::get_if<op::Pool>(&folding.op)) {
      geometry_ = window_geometry(pool->window, context);
      const int rank = pool->window.rank();
      for (int i = 0; i < rank && pool->kind == op::Pool::Kind::kMeanWithPadding; ++i) {
        padded_ends[2 - rank + i] =
            context.inputs[0][i + 1] + context.evaluate(pool->window.pad_end[to_size(i)]);
      }
    } else {
      geometry_ = reduction_geometry(std::get<op::Reduce>(folding.op), context.inputs[0]);
    }
    if (folding.reduction == Reduction::kMin) coding_.flip ^= 255;
    rows_ = clipped_runs(geometry_.axes[1], padded_ends[0], 1);
    const int64_t pixel_cost = checked_mul(ceil_div(geometry_.channels, 16), geometry_.taps() + 2);
    const int64_t row_cost = checked_mul(pixel_cost, geometry_.width().output);
    columns_ = clipped_runs(geometry_.width(), padded_ends[1], kMostTaskCost / pixel_cost);
    polls_ = row_cost > kMostTaskCost;
    split_ = split_work(geometry_.rows(), row_cost, context.threads);
  }

  void run(const RunContext& context) const override {
    const auto& [depth, height, width] = geometry_.axes;
    const int64_t channels = geometry_.channels;
    const auto* x = context.input<uint8_t>(0);
    split_.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
      uint8_t* y = context.output<uint8_t>();
      WindowArgs args{.in_end = x + inputs_,
                      .row_step = to_size(height.dilation) * to_size(width.input * channels),
                      .column_step = to_size(width.dilation) * to_size(channels),
                      .pixel_step = to_size(width.stride) * to_size(channels),
                      .channels = to_size(channels),
                      .out = y + begin * width.output * channels,
                      .out_end = y + end * width.output * channels,
                      .coding = coding_,
                      .offset = folding_.layer.result.offset(),
                      .range = folding_.layer.result.range()};
      if (geometry_.rows() == geometry_.batch && width.output == 1 && columns_[0].taps > 0 &&
          rows_[0].taps > 0) {
        // With one window in each image, the images are taken as the pixels of one row.
        const int64_t pixels = height.input * width.input;
        ClippedRun images = columns_[0];
        images.outputs = end - begin;
        args.in = x + (begin * pixels + rows_[0].source * width.input + images.source) * channels;
        args.pixel_step = to_size(pixels * channels);
        fold(args, rows_[0], images);
        return;
      }
      int64_t image = begin / height.output;
      for (int64_t row = begin % height.output; begin < end; ++begin) {
        const ClippedRun& down = rows_[to_size(row)];
        for (const ClippedRun& across : columns_) {
          if (down.taps == 0 || across.taps == 0) {
            std::memset(args.out, folding_.of_nothing, to_size(across.outputs * channels));
          } else {
            args.in =
                x + ((image * height.input + down.source) * width.input + across.source) * channels;
            fold(args, down, across);
          }
          args.out += across.outputs * channels;
          if (polls_) context.team.poll();
        }
        if (++row < height.output) continue;
        row = 0;
        ++image;
      }
    });
  }

 private:
  void fold(WindowArgs& args, const ClippedRun& down, const ClippedRun& across) const {
    const ByteLayer& layer = folding_.layer;
    args.rows = to_size(down.taps);
    args.columns = to_size(across.taps);
    args.pixels = to_size(across.outputs);
    double scale = 1;
    if (folding_.sums()) {
      const int64_t divisor =
          folding_.reduction == Reduction::kMean ? down.divisor * across.divisor : 1;
      scale = layer.input.scale / (layer.result.grid.scale * static_cast<double>(divisor));
      args.coding.scale = static_cast<float>(scale);
    }
    if (args.channels == 1 || down.taps * across.taps > WindowArgs::kMostTaps) {
      fold_lines(args, scale);
    } else {
      (folding_.sums() ? layer.kernels.sum_window : layer.kernels.max_window)(args);
    }
    if (!folding_.sums())
      folding_.chosen.apply(args.out, args.out, across.outputs * geometry_.channels);
  }

  // Each output is finish(value), where `line` has folded the rows of its window into the value.
  template <class Line, class Finish>
  static void for_lines(const WindowArgs& given, const Line& line, const Finish& finish) {
    const WindowArgs args = given;  // A copy, which no store can be taken to change.
    uint8_t* out = args.out;
    for (size_t pixel = 0; pixel < args.pixels; ++pixel) {
      for (size_t c = 0; c < args.channels; ++c) {
        const uint8_t* in = args.in + pixel * args.pixel_step + c;
        int64_t value = 0;
        for (size_t row = 0; row < args.rows; ++row) value = line(value, in + row * args.row_step);
        *out++ = finish(value);
      }
    }
  }

  void fold_lines(const WindowArgs& args, double scale) const {
    const auto flip = static_cast<uint8_t>(coding_.flip);
    const auto count = static_cast<int64_t>(args.columns);
    const auto step = static_cast<int64_t>(args.column_step);
    if (folding_.sums()) {
      for_lines(
          args,
          [&](int64_t sum, const uint8_t* x) {
            return sum + sum_of_line(x, count, step, flip) - count * coding_.zero;
          },
          [&](int64_t sum) { return folding_.layer.result.at(static_cast<double>(sum) * scale); });
    } else {
      for_lines(
          args,
          [=](int64_t most, const uint8_t* x) {
            return std::max<int64_t>(most, largest_in_line(x, count, step, flip));
          },
          [=](int64_t most) { return static_cast<uint8_t>(most ^ flip); });
    }
  }

  const Folding& folding_;
  Coding coding_;
  int64_t inputs_;
  Geometry geometry_;
  BudgetVector<ClippedRun> rows_;  // One for each.
  BudgetVector<ClippedRun> columns_;
  bool polls_ = false;  // Whether one row takes so long that it must look for a cancellation.
  Split split_;
};

KernelPtr compile_fold(const ByteLayer& layer, std::variant<op::Pool, op::Reduce> op,
                       Reduction reduction, double of_nothing, const std::string& name) {
  return make_int8_kernel<ByteFoldStep>(str("int8 ", name, ' ', layer.kernels.tier),
                                        layer.input.dtype, 1,
                                        Folding{layer,
                                                std::move(op),
                                                reduction,
                                                layer.result.at(of_nothing),
                                                {layer.kernels, layer.input, layer.result}});
}

}  // namespace

bool takes_bytes(const op::Pool& op) {
  return op.window.rank() <= 2 && op.kind != op::Pool::Kind::kArgMax;
}

bool takes_bytes(const op::Reduce& op) {
  return op.reduction != Reduction::kProduct && !op.axes.empty() &&
         op.axes.back() - op.axes[0] + 1 == op.axes.size();
}

KernelPtr compile_layer(const op::Pool& op, const ByteLayer& layer) {
  const std::string window = join(op.window.kernel, "x");
  if (op.kind == op::Pool::Kind::kMax) {
    return compile_fold(layer, op, Reduction::kMax, -HUGE_VAL, "max " + window);
  }
  return compile_fold(layer, op,
                      op.kind == op::Pool::Kind::kSum ? Reduction::kSum : Reduction::kMean, 0,
                      "sum " + window);
}

KernelPtr compile_layer(const op::Reduce& op, const ByteLayer& layer) {
  double of_nothing = op.reduction == Reduction::kMean ? NAN : 0;
  if (op.reduction == Reduction::kMin) of_nothing = HUGE_VAL;
  if (op.reduction == Reduction::kMax) of_nothing = -HUGE_VAL;
  return compile_fold(layer, op, op.reduction, of_nothing, "fold");
}

}  // namespace twite::cpu

// Convolutions, pooling and the padding of images, which share their arguments.
#include "formats/caffe2/call.h"
#include "formats/lowering/margins.h"

namespace twite::caffe2 {
namespace {

enum LegacyPad : uint8_t { kExplicit, kValid, kSame, kRoundUp };

// A setting comes as a list ("strides"), as one number ("stride"), or by its sides ("stride_h").
// The last two are for two spatial axes. Empty if the operator has none of them.
Dims setting(const OpDef& op, const char* name, std::string_view sides) {
  Dims numbers(op.integers(str(name, 's')));
  if (!numbers.empty()) return numbers;
  if (op.find(name) != nullptr) {
    return Dims::filled(static_cast<int>(sides.size()), op.integer(name));
  }
  for (const char side : sides) {
    const std::string argument = str(name, '_', side);
    if (op.find(argument) != nullptr) numbers.push_back(op.integer(argument));
  }
  return numbers;
}

Dims setting(const OpDef& op, const char* name, std::string_view sides, int count, int least) {
  const Dims numbers = setting(op, name, sides);
  if (numbers.empty()) return Dims::filled(count, least);
  expect(numbers.size() == count, "it has ", numbers.size(), " values for ", name, ", but needs ",
         count);
  for (const int64_t number : numbers) {
    expect(number >= least && number <= INT32_MAX, "its ", name, " is ", number);
  }
  return numbers;
}

// With the pads that are written out.
Window explicit_window(const OpDef& op, Value x, const Dims& kernel) {
  const int rank = x.rank() - 2;
  expect(kernel.size() == rank, "the kernel ", kernel, " does not fit an input of ", x.rank(),
         " axes");
  const Shape pads = to_shape(setting(op, "pad", "tlbr", 2 * rank, 0));
  return {kernel,
          setting(op, "stride", "hw", rank, 1),
          setting(op, "dilation", "hw", rank, 1),
          {pads.begin(), pads.begin() + rank},
          {pads.begin() + rank, pads.end()}};
}

// For x with its channels last.
Window window_of(const Call& call, Value x, const Dims& kernel) {
  Window window = explicit_window(call.op, x, kernel);
  const int64_t legacy = call.op.integer("legacy_pad");
  if (legacy == kRoundUp) {
    window.ceil_mode = true;
    window.pad_end = window.pad_begin;
  }
  for (int i = 0; legacy == kSame && i < window.rank(); ++i) {
    expect(window.dilation[i] == 1, "legacy_pad = 2 allows no dilation");
    const Size most = Size(kernel[i]) - 1;
    const Size total = most - floor_mod(x.size(i + 1) - 1, window.stride[i]);
    call.builder.require_at_most(-1, total, "legacy_pad = 2 would cut the input");
    window.pad_begin[i] = floor_div(max(total, 0), 2);
    // No window reaches what `most` has beyond `total`, and it keeps the result's size simple.
    window.pad_end[i] = most - window.pad_begin[i];
  }
  return window;
}

Value convolution(Call& call) {
  const Value x = call.image();
  call.fit(1, call.input(1).rank(), x.rank(), "axes");
  const Value weights = call.op.is_nhwc() ? make::channels_first(call.input(1)) : call.input(1);
  const Dims declared = setting(call.op, "kernel", "hw");
  Dims kernel;
  for (int i = 0; i + 2 < x.rank(); ++i) {
    if (i < declared.size()) call.fit(1, weights.size(i + 2), declared[i], "taps in a row");
    kernel.push_back(call.builder.constant_size(weights.size(i + 2), "the kernel's size"));
  }
  const int64_t groups = call.op.integer("group", 1);
  expect(groups >= 1, "argument group is ", groups);
  const bool transposed = call.form.is("ConvTranspose");
  call.fit(1, transposed ? weights.size(0) : weights.size(1) * groups, x.size(-1),
           "input channels");
  Value y;
  if (transposed) {
    Window window = explicit_window(call.op, x, kernel);
    const Dims extra = setting(call.op, "adj", "hw", window.rank(), 0);
    for (int i = 0; i < window.rank(); ++i) window.pad_end[i] = window.pad_end[i] - extra[i];
    y = call.builder.add(op::ConvTranspose{window, groups}, {x, weights});
  } else {
    y = call.builder.add(op::Conv{window_of(call, x, kernel), groups}, {x, weights});
  }
  return call.in_order(call.inputs.size() > 2 ? y + call.by_channel(2, y.size(-1)) : y);
}

Value pool(Call& call) {
  using Kind = op::Pool::Kind;
  const Value x = call.image();
  const bool is_max = call.form.has(kMoves);
  if (call.flag("global_pooling")) {
    Dims axes;
    for (int axis = 1; axis + 1 < x.rank(); ++axis) axes.push_back(axis);
    return call.in_order(make::reduce(x, is_max ? Reduction::kMax : Reduction::kMean, axes));
  }
  const Window window = window_of(call, x, setting(call.op, "kernel", "hw"));
  // Where the padding counts, so does a window's overhang. For integers it always counts.
  const bool by_area = !is_max && (call.form.int8 || call.flag("count_include_pad"));
  Kind kind = is_max ? Kind::kMax : Kind::kMean;
  if (by_area) kind = window.ceil_mode ? Kind::kSum : Kind::kMeanWithPadding;
  const Value y = call.builder.add(op::Pool{kind, window}, {x});
  return call.in_order(kind == Kind::kSum ? y / static_cast<double>(element_count(window.kernel))
                                          : y);
}

Value pad_image(Call& call) {
  using Mode = op::Pad::Mode;
  const Value x = call.image();
  const Window window = explicit_window(call.op, x, {1, 1});
  lowering::Margins margins(x.rank());
  for (int i = 0; i < 2; ++i) {
    margins.begin[i + 1] = window.pad_begin[i];
    margins.end[i + 1] = window.pad_end[i];
  }
  const std::string_view name = call.op.text("mode", "constant");
  const Mode mode = name == "edge"      ? Mode::kEdge
                    : name == "reflect" ? Mode::kReflect
                                        : Mode::kConstant;
  const Value filler =
      mode == Mode::kConstant ? make::scalar_like(x, call.op.real("value", 0)) : Value();
  return call.in_order(lowering::grow(x, margins, mode, filler));
}

constexpr uint16_t kConvolves = kImages | kLayer | kWindow;
constexpr uint16_t kAverages = kImages | kKeepsAxes | kWindow;
constexpr uint16_t kChooses = kAverages | kMoves;
constexpr const char* kConvArguments =
    "dilation dilation_h dilation_w dilations group legacy_pad=0|1|2";
// The ONNX converter passes ceil_mode on. Caffe2 never reads it, and rounds down all the same.
constexpr const char* kPoolArguments =
    "ceil_mode count_include_pad global_pooling legacy_pad=0|1|2|3 storage_order=0";

constexpr Operator kWindowOperators[] = {
    {"AveragePool", pool, 1, kAverages | kInt8 | kFusesRelu, kPoolArguments},
    {"AveragePool1D", pool, 1, kAverages, kPoolArguments},
    {"AveragePool2D", pool, 1, kAverages, kPoolArguments},
    {"AveragePool3D", pool, 1, kAverages, kPoolArguments},
    {"Conv", convolution, 3, kConvolves | kInt8 | kFusesRelu, kConvArguments},
    {"Conv1D", convolution, 3, kConvolves, kConvArguments},
    {"Conv2D", convolution, 3, kConvolves, kConvArguments},
    {"Conv3D", convolution, 3, kConvolves, kConvArguments},
    {"ConvTranspose", convolution, 3, kConvolves | kInt8,
     "adj adj_h adj_w adjs group legacy_pad=0|1|2"},
    {"MaxPool", pool, 1, kChooses | kInt8 | kFusesRelu, kPoolArguments},
    {"MaxPool1D", pool, 1, kChooses, kPoolArguments},
    {"MaxPool2D", pool, 1, kChooses, kPoolArguments},
    {"MaxPool3D", pool, 1, kChooses, kPoolArguments},
    {"PadImage", pad_image, 1, kImages | kKeepsAxes,
     "mode=constant|edge|reflect pad pad_b pad_l pad_r pad_t pads value"},
};

}  // namespace

std::span<const Operator> window_operators() { return kWindowOperators; }

}  // namespace twite::caffe2

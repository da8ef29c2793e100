#include "backends/accelerator.h"
#include "backends/vulkan/operators/launch.h"
#include "backends/vulkan/operators/records.h"
#include "graph/resample.h"

namespace twite::vulkan {

extern const Shader kPoolShader, kResizeShader;

namespace {

// Whether each channel has one result, which is of all pixels and of no padding.
bool covers_image(const Window& window, const Dims& begin, const Dims& x, const Dims& y) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (y[axis + 1] != 1 || begin[axis] != 0 || window.kernel[axis] != x[axis + 1] ||
        window.dilation[axis] != 1) {
      return false;
    }
  }
  return true;
}

enum class Blend : uint8_t { kCopy, kFloats, kRounded, kTruncated };

// Appends an axis's taps as resize.comp reads them, and gives how many each result has.
int64_t append_taps(std::vector<uint32_t>& table, const Resampling& resampled) {
  for (size_t i = 0; i < resampled.index.size(); ++i) {
    const bool outside = resampled.outside[i / static_cast<size_t>(resampled.taps)];
    table.push_back(outside ? UINT32_MAX : static_cast<uint32_t>(resampled.index[i]));
    table.push_back(std::bit_cast<uint32_t>(resampled.weight[i]));
  }
  return resampled.taps;
}

}  // namespace

void record_pool(Recorder& recorder) {
  using enum op::Pool::Kind;
  const auto& op = recorder.op<op::Pool>();
  const Window& window = op.window;
  const Operand& x = recorder.input(0);
  const Operand& y = recorder.output();
  const Dims begin = recorder.evaluate(window.pad_begin);
  const int64_t taps = element_count(window.kernel);
  if (op.kind != kArgMax && covers_image(window, begin, x.shape, y.shape)) {
    Dims axes;
    for (int axis = 1; axis <= window.rank(); ++axis) axes.push_back(axis);
    const Reduction sum = op.kind == kSum ? Reduction::kSum : Reduction::kMean;
    reduce(recorder, op.kind == kMax ? Reduction::kMax : sum, x, axes, y.slot);
    round_result(recorder);
    return;
  }
  if (taps > kMaxTurns) throw DeviceFault{str("vulkan pools at most ", kMaxTurns, " pixels")};

  const bool wide = op.kind != kArgMax && x.shape.back() % 4 == 0;
  const int64_t lanes = wide ? 4 : 1;
  Dispatch dispatch = launch(kPoolShader, {y.slot, x.slot}, wide);
  dispatch.constants({number(x.dtype), op.kind, window.rank() == 3})
      .push({y.slot.count / lanes, x.shape.back() / lanes,
             op.kind == kMax ? limit_bits(x.dtype, false) : 0});
  for (int axis = window.rank() - 3; axis < window.rank(); ++axis) {
    if (axis < 0) {
      dispatch.constants({1}).push({1, 1, 1, 1, 0, 1});
      continue;
    }
    const int64_t size = x.shape[axis + 1];
    const int64_t end = size + recorder.evaluate(window.pad_end[axis]);
    if (begin[axis] + end > INT32_MAX / 2) throw DeviceFault{"vulkan cannot pad a pool so far"};
    dispatch.constants({window.kernel[axis]})
        .push({size, y.shape[axis + 1], window.stride[axis], window.dilation[axis], begin[axis],
               end});
  }
  emit(recorder, dispatch, y.slot.count / lanes, taps);
  round_result(recorder);
}

// Two axes in each pass, from the last.
void record_resize(Recorder& recorder) {
  const auto& op = recorder.op<op::Resize>();
  const Operand& x = recorder.input(0);
  const Operand& y = recorder.output();
  if (x.slot.count == 0) {
    fail(Code::kInvalidInput, "cannot resize the empty ", x.shape, " to ", y.shape);
  }
  if (op.axes.empty()) {
    recorder.alias(x.slot);
    return;
  }
  Blend blend = Blend::kFloats;
  const auto limit = [&](bool most) {
    const uint32_t bits = limit_bits(x.dtype, most);
    return is_signed(x.dtype) ? static_cast<double>(static_cast<int32_t>(bits)) : bits;
  };
  Word outside = op.outside_value;
  if (!is_float(x.dtype)) {
    // As the reference backend, after ONNX Runtime.
    const bool plain = op.filter == op::Resize::Filter::kLinear && !op.antialias;
    blend = plain ? Blend::kTruncated : Blend::kRounded;
    store_float(DType::kI64, &outside.bits, 0,
                std::clamp<double>(op.outside_value, limit(false), limit(true)));
  }

  Dims shape = x.shape;
  Slot source = x.slot;
  for (auto end = static_cast<int>(op.axes.size()); end > 0; end -= 2) {
    std::vector<uint32_t> table;
    const auto add_axis = [&](const op::Resize::Axis& axis) {
      shape[axis.axis] = y.shape[axis.axis];
      return append_taps(table, resampling(op, axis, x.shape[axis.axis], y.shape[axis.axis]));
    };
    const int columns = op.axes[end - 1].axis;
    const int rows = end > 1 ? op.axes[end - 2].axis : -1;
    const int64_t column_taps = add_axis(op.axes[end - 1]);
    const int64_t row_taps =
        rows >= 0 ? add_axis(op.axes[end - 2]) : append_taps(table, {1, {0}, {1}, {false}});
    const int64_t taps = column_taps * row_taps;
    if (taps > kMaxTurns) throw DeviceFault{str("vulkan blends at most ", kMaxTurns, " pixels")};

    Lines lines(shape, columns);
    const bool wide = lines.widen();
    const int64_t count = lines.outer * lines.size * lines.inner;
    const Slot target = end <= 2 ? y.slot : words(recorder, element_count(shape));
    Dispatch dispatch = launch(kResizeShader, {target, source, recorder.table(table)}, wide);
    dispatch.constants({taps == 1 ? Blend::kCopy : blend})
        .push({count, lines.inner, element_count(shape, rows + 1, columns), x.shape[columns],
               lines.size, column_taps, rows >= 0 ? x.shape[rows] : 1, rows >= 0 ? shape[rows] : 1,
               row_taps, outside, limit(false), limit(true)});
    emit(recorder, dispatch, count, 2 * taps);
    source = target;
  }
  round_result(recorder);
}

}  // namespace twite::vulkan

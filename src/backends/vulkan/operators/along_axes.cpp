#include "backends/accelerator.h"
#include "backends/vulkan/operators/launch.h"
#include "backends/vulkan/operators/records.h"
#include "base/checked.h"

namespace twite::vulkan {

extern const Shader kArgReduceShader, kCumulativeShader, kLinesShader, kReduceShader;

namespace {

// About as many invocations as keep a phone's GPU busy.
constexpr int64_t kEnoughInvocations = 4096;

// Into how many parts one pass folds each of so many lines. One invocation's sum stays short enough
// to be accurate, and long enough to pay for another pass.
int64_t parts_of(const Traits& traits, int64_t terms, int64_t lines) {
  const int64_t most = traits.software || lines >= kEnoughInvocations ? 256 : 64;
  return terms <= most ? 1 : ceil_div(terms, most / 4);
}

uint32_t identity_bits(Reduction reduction, DType dtype) {
  if (reduction >= Reduction::kMin) return limit_bits(dtype, reduction == Reduction::kMin);
  if (reduction != Reduction::kProduct) return 0;
  return is_float(dtype) ? std::bit_cast<uint32_t>(1.0F) : 1;
}

enum class LineKind : uint8_t { kSoftmax, kLogSoftmax, kCentered, kUncentered };

void record_lines(Recorder& recorder, LineKind kind, Lines lines, float epsilon) {
  const bool along = lines.inner == 1 && lines.size % 4 == 0;
  if (along) lines.size /= 4;
  const bool wide = along || lines.widen();
  const int64_t count = lines.outer * lines.inner;

  // Barriers are dear in software, and elsewhere a team's neighbouring loads are one.
  constexpr int kWorkgroup = 64;
  const bool alone = recorder.traits().software || (lines.inner > 1 && count >= kEnoughInvocations);
  int team = 1;
  while (team < kWorkgroup && lines.size > int64_t{team} * (alone ? 1024 : 16)) team *= 8;
  if (lines.size > team * kMaxTurns) {
    throw DeviceFault{str("vulkan has no softmax over more than ", kWorkgroup * kMaxTurns)};
  }
  Dispatch dispatch = launch(kLinesShader, {recorder.output().slot, recorder.input(0).slot}, wide);
  recorder.emit(dispatch.constants({kind, along})
                    .push({count, lines.size, lines.inner, epsilon})
                    .workgroup(team, kWorkgroup / team)
                    .groups(ceil_div(count, kWorkgroup / team))
                    .cost(16 * ceil_div(lines.size, team)));
  round_result(recorder);
}

}  // namespace

// Each run of neighbouring axes takes one pass or more, and the last pass of all divides.
void reduce(Recorder& recorder, Reduction reduction, const Operand& x, const Dims& axes,
            const Slot& y) {
  const bool is_mean = reduction == Reduction::kMean;
  // A mean is of the whole sum, which a narrow type does not hold.
  DType sums = x.dtype;
  if (is_mean && !is_float(sums)) sums = is_signed(sums) ? DType::kI64 : DType::kU64;
  Dims shape = x.shape;
  Slot source = x.slot;
  int64_t divisor = 1;
  int end = axes.size();
  do {
    const int last = end > 0 ? static_cast<int>(axes[end - 1]) + 1 : 0;
    int first = last;
    for (; end > 0 && axes[end - 1] == first - 1; --end) --first;
    Lines lines(shape, first, last);
    for (int axis = first; axis < last; ++axis) shape[axis] = 1;
    divisor *= lines.size;
    const bool wide = is_float(x.dtype) && lines.widen();
    do {
      const int64_t parts = parts_of(recorder.traits(), lines.size, lines.outer * lines.inner);
      const int64_t count = lines.outer * parts * lines.inner;
      const bool is_last = parts == 1 && end == 0;
      const Slot target = is_last ? y : words(recorder, count * (wide ? 4 : 1));
      Dispatch dispatch = launch(kReduceShader, {target, source}, wide);
      dispatch.report()
          .constants({number(sums), is_mean ? Reduction::kSum : reduction, is_mean && is_last})
          .push(
              {count, lines.size, lines.inner, parts, identity_bits(reduction, x.dtype), divisor});
      emit(recorder, dispatch, count, ceil_div(lines.size, parts));
      source = target;
      lines.size = parts;
    } while (lines.size > 1);
  } while (end > 0);
}

void record_reduce(Recorder& recorder) {
  const auto& op = recorder.op<op::Reduce>();
  reduce(recorder, op.reduction, recorder.input(0), op.axes, recorder.output().slot);
  round_result(recorder);
}

void record_arg_reduce(Recorder& recorder) {
  const auto& op = recorder.op<op::ArgReduce>();
  const Operand& x = recorder.input(0);
  const Lines lines(x.shape, op.axis);
  Slot candidates;
  int64_t terms = lines.size;
  do {
    const int64_t parts = parts_of(recorder.traits(), terms, lines.outer * lines.inner);
    const int64_t count = lines.outer * parts * lines.inner;
    const Slot target = parts == 1 ? recorder.output().slot : words(recorder, count);
    Dispatch dispatch = launch(kArgReduceShader, {target, x.slot, candidates});
    dispatch.constants({number(x.dtype), op.largest, op.last, terms == lines.size})
        .push({count, terms, lines.inner, parts, lines.size});
    emit(recorder, dispatch, count, 2 * ceil_div(terms, parts));
    candidates = target;
    terms = parts;
  } while (terms > 1);
}

void record_cumulative(Recorder& recorder) {
  const auto& op = recorder.op<op::Cumulative>();
  const Operand& x = recorder.input(0);
  const Lines lines(x.shape, op.axis);
  const int64_t count = lines.outer * lines.inner;
  const Slot carried = words(recorder, count);
  for (int64_t first = 0; first < lines.size; first += kMaxTurns) {
    const int64_t last = std::min(first + kMaxTurns, lines.size);
    Dispatch dispatch = launch(kCumulativeShader, {recorder.output().slot, x.slot});
    dispatch.write(carried)
        .report()
        .constants({number(x.dtype), op.reduction, op.exclusive, op.reverse})
        .push({count, lines.size, lines.inner, identity_bits(op.reduction, x.dtype), first, last});
    emit(recorder, dispatch, count, 2 * (last - first));
  }
  round_result(recorder);
}

void record_softmax(Recorder& recorder) {
  const auto& op = recorder.op<op::Softmax>();
  record_lines(recorder, op.log ? LineKind::kLogSoftmax : LineKind::kSoftmax,
               {recorder.input(0).shape, op.axis}, 0);
}

void record_normalize(Recorder& recorder) {
  const auto& op = recorder.op<op::Normalize>();
  const Lines lines(recorder.input(0).shape, static_cast<int>(op.axes[0]),
                    static_cast<int>(op.axes.back()) + 1);
  record_lines(recorder, op.center ? LineKind::kCentered : LineKind::kUncentered, lines,
               op.epsilon);
}

}  // namespace twite::vulkan

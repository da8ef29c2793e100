// The operators that sort, or whose number of results depends on the data.
#include "backends/accelerator.h"
#include "backends/vulkan/operators/launch.h"
#include "backends/vulkan/operators/records.h"
#include "base/checked.h"

namespace twite::vulkan {

extern const Shader kMergeShader, kNonZeroShader, kSelectedRowsShader, kSuppressShader;

namespace {

// Writes the indices of each line's best `kept` elements, in order.
void sort_best(Recorder& recorder, const Operand& x, int axis, int64_t kept, bool largest,
               const Slot& indices) {
  const Lines lines(x.shape, axis);
  const Slot spare[] = {words(recorder, x.slot.count), words(recorder, x.slot.count)};
  bool done = false;
  for (int level = 0; !done; ++level) {
    done = int64_t{2} << level >= lines.size;
    Dispatch dispatch =
        launch(kMergeShader, {done ? indices : spare[level % 2], x.slot, spare[1 - level % 2]});
    dispatch.constants({number(x.dtype), largest})
        .push({x.slot.count, lines.size, lines.inner, kept, level, done ? kept : lines.size});
    emit(recorder, dispatch, x.slot.count, 2 * level + 4);
  }
}

}  // namespace

void record_top_k(Recorder& recorder) {
  const auto& op = recorder.op<op::TopK>();
  const Operand& x = recorder.input(0);
  const Operand& indices = recorder.output(1);
  sort_best(recorder, x, op.axis, indices.shape[op.axis], op.largest, indices.slot);
  gather(recorder, recorder.output().slot, x, indices, {op.axis, true});
}

void record_non_zero(Recorder& recorder) {
  const Operand& x = recorder.input(0);
  const Slot& total = recorder.output(1).slot;
  if (x.slot.count == 0) {
    clear(recorder, total);
    return;
  }
  // An invocation adds up the counts of the spans before its own, so the two are about as many.
  int64_t span = 16;
  while (span * span < x.slot.count) span *= 2;
  const int64_t count = ceil_div(x.slot.count, span);
  const Slot counts = words(recorder, count);
  for (const bool place : {false, true}) {
    Dispatch dispatch = launch(kNonZeroShader, {recorder.output().slot, x.slot});
    dispatch.write(counts).write(total);
    dispatch.constants({number(x.dtype), place}).push({count, x.slot.count, span});
    emit(recorder, dispatch, count, 2 * span);
  }
}

void record_suppression(Recorder& recorder) {
  const Operand& scores = recorder.input(1);
  const Slot& rows = recorder.output().slot;
  const Slot& total = recorder.output(1).slot;
  if (scores.slot.count == 0) {
    clear(recorder, total);
    return;
  }
  const int64_t classes = scores.shape[1];
  const int64_t size = scores.shape[2];
  const int64_t lines = scores.slot.count / size;
  if (std::max(size, lines) > kMaxBoxes) {
    throw DeviceFault{str("vulkan suppresses among at most ", kMaxBoxes, " boxes")};
  }
  const Slot state = words(recorder, scores.slot.count + lines);
  sort_best(recorder, scores, 2, size, true, state);

  constexpr int kCandidates = 64;  // As in suppress.comp.
  const Slot reals[] = {recorder.input(0).slot, scores.slot, recorder.input(3).slot,
                        recorder.input(4).slot};
  for (int64_t first = 0; first < size; first += kCandidates) {
    recorder.emit(Dispatch(kSuppressShader)
                      .write(state)
                      .read_all(reals)
                      .read(recorder.input(2).slot)
                      .report()
                      .constants({recorder.traits().half ? 2 : 0, false})
                      .push({lines, classes, size, first})
                      .workgroup(kCandidates)
                      .groups(lines)
                      .cost(first + kCandidates));
  }
  clear(recorder, rows);
  Dispatch dispatch = launch(kSelectedRowsShader, {rows, state});
  emit(recorder, dispatch.write(total).push({lines, classes, size}), scores.slot.count);
}

}  // namespace twite::vulkan

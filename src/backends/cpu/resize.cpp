// Resize, one axis at a time.
#include "backends/cpu/int8_layers/plain.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/work.h"
#include "graph/resample.h"

namespace twite::cpu {
namespace {

using Resizing = WithKernels<op::Resize>;

// The middle axis of [outer, inputs, columns] becomes `outputs` long.
struct Pass {
  Resampling resampling;
  int64_t inputs;
  int64_t outputs;
  int64_t columns;
  Split split;  // Over outer * outputs.
  ScratchSlot<float> result;
};

bool changes_nothing(const Resampling& resampling, int64_t inputs, int64_t outputs) {
  if (inputs != outputs) return false;
  for (size_t i = 0; i < resampling.index.size(); ++i) {
    const bool own = resampling.index[i] == static_cast<int64_t>(i) / resampling.taps;
    if (resampling.weight[i] != 0 && (resampling.weight[i] != 1 || !own)) return false;
  }
  return true;
}

class ResizeStep final : public Step {
 public:
  ResizeStep(const Resizing& resizing, const BindContext& context) : kernels_(resizing.kernels) {
    Dims shape = context.inputs[0];
    const Dims& result = context.outputs[0];
    // Shrinking comes first, from the outermost axis in. Growing ends with the outermost. So the
    // pass over the most data has the longest runs.
    std::vector<const op::Resize::Axis*> order;
    for (const op::Resize::Axis& axis : resizing.op.axes) {
      if (result[axis.axis] < shape[axis.axis]) order.push_back(&axis);
    }
    for (auto axis = resizing.op.axes.rbegin(); axis != resizing.op.axes.rend(); ++axis) {
      if (result[axis->axis] >= shape[axis->axis]) order.push_back(&*axis);
    }

    for (const op::Resize::Axis* axis : order) {
      const int64_t inputs = shape[axis->axis];
      const int64_t outputs = result[axis->axis];
      Resampling taps = resampling(resizing.op, *axis, inputs, outputs);
      const bool needed = passes_.empty() && axis == order.back();
      if (!needed && changes_nothing(taps, inputs, outputs)) continue;
      if (!passes_.empty()) passes_.back().result = scratch_.add<float>(element_count(shape));
      shape[axis->axis] = outputs;
      const int64_t columns = element_count(shape, axis->axis + 1, shape.size());
      const Split split =
          split_work(element_count(shape, 0, axis->axis + 1), columns * taps.taps, context.threads);
      passes_.push_back({std::move(taps), inputs, outputs, columns, split});
    }
  }

  ScratchSize scratch_size() const override { return scratch_.size(); }

  void run(const RunContext& context) const override {
    const float* x = context.input<float>(0);
    for (const Pass& pass : passes_) {
      float* y =
          &pass == &passes_.back() ? context.output<float>() : pass.result.in(context.scratch);
      pass.split.run(context.team, [&](int64_t begin, int64_t end, int /*worker*/) {
        run_rows(pass, x, y, begin, end);
      });
      x = y;
    }
  }

 private:
  void run_rows(const Pass& pass, const float* x, float* y, int64_t begin, int64_t end) const {
    const int64_t taps = pass.resampling.taps;
    for (int64_t row = begin; row < end;) {
      const int64_t first = row % pass.outputs;
      const int64_t count = std::min(end - row, pass.outputs - first);
      kernels_.resample({.in = x + row / pass.outputs * pass.inputs * pass.columns,
                         .out = y + row * pass.columns,
                         .index = pass.resampling.index.data() + first * taps,
                         .weight = pass.resampling.weight.data() + first * taps,
                         .outputs = to_size(count),
                         .taps = to_size(taps),
                         .columns = to_size(pass.columns)});
      row += count;
    }
  }

  const Kernels& kernels_;
  ScratchLayout scratch_;
  std::vector<Pass> passes_;
};

}  // namespace

KernelPtr compile(const op::Resize& op, const Request& request) {
  if (!request.on_float32()) return compile_on_bytes(op, request);
  if (op.axes.empty() || op.coordinates == op::Resize::Coordinates::kCropAndResize) return nullptr;
  return make_kernel<ResizeStep>(str("separable ", request.tier), Resizing{request.kernels, op});
}

}  // namespace twite::cpu

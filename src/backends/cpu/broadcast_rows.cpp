#include "backends/cpu/broadcast_rows.h"

namespace twite::cpu {

BroadcastRows::BroadcastRows(const BindContext& context, bool merge) {
  const Dims& shape = context.outputs[0];
  Offsets dense{1, 1, 1};
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    Outer outer{shape[axis]};
    Offsets steps{};
    for (size_t i = 0; i < context.inputs.size(); ++i) {
      steps[i] = context.inputs[i][axis] == 1 ? 0 : 1;
      outer.strides[i] = steps[i] * dense[i];
      dense[i] *= context.inputs[i][axis];
    }
    if (columns_ == 1 || (merge && outer_rank_ == 0 && steps == steps_)) {
      columns_ *= shape[axis];
      steps_ = steps;
    } else {
      outer_[outer_rank_++] = outer;
    }
  }
  split_ = split_work(element_count(shape) / columns_, columns_, context.threads);
}

BroadcastRows::Offsets BroadcastRows::offsets_of(int64_t row) const {
  Offsets offsets{};
  for (int axis = 0; axis < outer_rank_; ++axis) {
    const int64_t index = row % outer_[axis].size;
    row /= outer_[axis].size;
    for (size_t i = 0; i < kMostOperands; ++i) offsets[i] += index * outer_[axis].strides[i];
  }
  return offsets;
}

}  // namespace twite::cpu

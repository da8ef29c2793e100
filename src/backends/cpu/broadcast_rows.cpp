#include "backends/cpu/broadcast_rows.h"

namespace twite::cpu {

std::vector<BroadcastAxis> broadcast_axes(const BindContext& context, bool merge_last) {
  const Dims& shape = context.outputs[0];
  std::vector<BroadcastAxis> axes;
  std::array<int64_t, op::Chain::kMaxOperands> dense;
  dense.fill(1);
  for (int i = shape.size() - 1; i >= 0; --i) {
    if (shape[i] == 1) continue;
    BroadcastAxis axis{shape[i]};
    bool alike = axes.size() > (merge_last ? 0 : 1);
    for (size_t j = 0; j < context.inputs.size(); ++j) {
      axis.strides[j] = context.inputs[j][i] == 1 ? 0 : dense[j];
      dense[j] *= context.inputs[j][i];
      alike = alike && (axis.strides[j] == 0) == (axes.back().strides[j] == 0);
    }
    if (alike) {
      axes.back().size *= axis.size;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.size() < 2) axes.resize(2);
  return axes;
}

int64_t matrix_of(const Dims& operand, const Dims& result, int64_t matrix) {
  int64_t index = 0;
  int64_t stride = 1;
  for (int i = operand.size() - 3; i >= 0; --i) {
    if (operand[i] > 1) index += matrix % result[i] * stride;
    stride *= operand[i];
    matrix /= result[i];
  }
  return index;
}

BroadcastRows::BroadcastRows(const BindContext& context, bool merge)
    : axes_(broadcast_axes(context, merge)),
      split_(
          split_work(element_count(context.outputs[0]) / columns(), columns(), context.threads)) {}

BroadcastRows::Offsets BroadcastRows::offsets_of(int64_t row) const {
  Offsets offsets{};
  for (size_t axis = 1; axis < axes_.size(); ++axis) {
    const int64_t index = row % axes_[axis].size;
    row /= axes_[axis].size;
    for (size_t i = 0; i < kMostOperands; ++i) offsets[i] += index * axes_[axis].strides[i];
  }
  return offsets;
}

}  // namespace twite::cpu

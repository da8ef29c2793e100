#include "backends/vulkan/operators/launch.h"

#include "backends/accelerator.h"
#include "base/checked.h"

namespace twite::vulkan {

Dispatch launch(const Shader& shader, std::initializer_list<Slot> slots, bool wide) {
  Dispatch dispatch(shader);
  uint32_t halves = 0;
  uint32_t bit = 1;
  for (const Slot& slot : slots) {
    if (bit == 1) {
      dispatch.write(slot);
    } else {
      dispatch.read(slot);
    }
    if (slot.element_bytes == 2) halves |= bit;
    bit *= 2;
  }
  dispatch.constants({halves, wide});
  return dispatch;
}

void emit(Recorder& recorder, Dispatch& dispatch, int64_t count, int64_t steps) {
  recorder.emit(dispatch.threads(count).cost(steps));
}

uint32_t number(DType dtype) {
  if (dtype == DType::kBool) return 1;
  if (!is_float(dtype)) return dtype_bits(dtype) | (is_signed(dtype) ? 0x200 : 0);
  return 0x300 | (dtype == DType::kF32 ? 23 : dtype == DType::kF16 ? 10 : 7);
}

uint32_t limit_bits(DType dtype, bool most) {
  if (is_float(dtype)) return most ? 0x7F800000 : 0xFF800000;
  const uint32_t ones = UINT32_MAX >> (32 - std::min(number(dtype) & 0xFF, 32U));
  if (!is_signed(dtype)) return most ? ones : 0;
  return most ? ones / 2 : ~(ones / 2);
}

Lines::Lines(const Dims& shape, int first, int last)
    : outer(element_count(shape, 0, first)),
      size(element_count(shape, first, last)),
      inner(element_count(shape, last, shape.size())) {}

bool Lines::widen() {
  if (inner % 4 != 0) return false;
  inner /= 4;
  return true;
}

void Walk::add(int64_t size, int64_t stride, bool apart) {
  if (size == 1) return;
  if (rank() > 0 && !apart && !closed_ && stride == sizes_.back() * strides_.back()) {
    sizes_.back() *= size;
    return;
  }
  sizes_.push_back(size);
  strides_.push_back(stride);
  closed_ = apart;
}

void Walk::add(const Dims& sizes, const Dims& strides) {
  for (int axis = sizes.size(); axis-- > 0;) add(sizes[axis], strides[axis]);
}

bool Walk::is_in_fours() const {
  for (int axis = 1; axis < rank(); ++axis) {
    if (strides_[axis] % 4 != 0) return false;
  }
  return step() == 1;
}

bool Walk::widen(bool padded) {
  if (rank() == 0 || (sizes_[0] % 4 != 0 && !(padded && rank() == 1))) return false;
  sizes_[0] = ceil_div(sizes_[0], 4);
  strides_[0] *= 4;
  return true;
}

void Walk::describe(Dispatch& dispatch) const {
  constexpr int kMaxAxes = 10;
  if (rank() > kMaxAxes) throw DeviceFault{"vulkan moves data along at most 10 axes"};
  dispatch.constants({rank()}).push({count()});
  for (int axis = 0; axis < kMaxAxes; ++axis) {
    dispatch.push({axis < rank() ? sizes_[axis] : 0, axis < rank() ? strides_[axis] : 0});
  }
}

Broadcasting::Broadcasting(std::span<const Operand> operands, const Dims& shape, bool may_widen) {
  uint32_t previous = 0;  // A bit for each operand that varies along the last axis.
  for (int axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    uint32_t varying = 0;
    for (size_t k = 0; k < operands.size(); ++k) {
      if (operands[k].shape[axis] != 1) varying |= 1U << k;
    }
    if (varying != previous || sizes.empty()) {
      for (size_t k = 0; k < operands.size(); ++k) masks[k] |= (varying >> k & 1) << sizes.size();
      sizes.push_back(1);
    }
    sizes.back() *= shape[axis];
    previous = varying;
  }
  wide = may_widen && !sizes.empty() && (sizes.size() == 1 || sizes[0] % 4 == 0);
  if (wide) sizes[0] = ceil_div(sizes[0], 4);
}

void Broadcasting::describe(Dispatch& dispatch) const {
  dispatch.constants({sizes.size()}).push({element_count(sizes)});
  for (int axis = 0; axis < kMaxRank; ++axis) {
    dispatch.push({axis < sizes.size() ? sizes[axis] : 1});
  }
}

}  // namespace twite::vulkan

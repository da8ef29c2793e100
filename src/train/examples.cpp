#include "train/examples.h"

#include <cstring>

#include "base/error.h"
#include "runtime/storage.h"

namespace twite::train {

TensorView gather_examples(const TensorView& whole, int axis, int64_t count,
                           FunctionRef<int64_t(int64_t)> position_of, Buffer& memory) {
  TensorView part = whole;
  part.shape[axis] = count;
  part.bytes = byte_size(part.dtype, element_count(part.shape));
  refit(memory, part.bytes);
  part.data = memory.data();
  const size_t run = byte_size(part.dtype, element_count(part.shape, axis + 1, part.shape.size()));
  std::byte* to = memory.data();
  for (int64_t row = 0, rows = element_count(part.shape, 0, axis); row < rows && run > 0; ++row) {
    for (int64_t i = 0; i < count; ++i) {
      const size_t offset = static_cast<size_t>(row * whole.shape[axis] + position_of(i)) * run;
      std::memcpy(to, static_cast<const std::byte*>(whole.data) + offset, run);
      to += run;
    }
  }
  return part;
}

void Examples::add(const TensorView& tensor, int axis, const std::string& name) {
  columns_.push_back({tensor, axis});
  batch_.push_back(tensor);
  if (axis == ExampleAxes::kNone) return;
  if (axis >= tensor.shape.size() || tensor.shape[axis] == 0) {
    fail(Code::kInvalidInput, "there are no examples in ", name, ", whose shape is ", tensor.shape);
  }
  if (dtype_bits(tensor.dtype) < 8) fail(Code::kUnsupported, name, " has 4-bit elements");
  const int64_t count = tensor.shape[axis];
  if (count_ == 0) {
    count_ = count;
    counted_by_ = name;
  } else if (count != count_) {
    fail(Code::kInvalidInput, "there are ", count_, " examples in ", counted_by_, ", but ", count,
         " in ", name);
  }
}

std::span<const TensorView> Examples::batch(std::span<const int64_t> examples) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    auto& [whole, axis, memory] = columns_[i];
    if (axis == ExampleAxes::kNone) continue;
    const auto position_of = [&](int64_t place) { return examples[static_cast<size_t>(place)]; };
    batch_[i] = gather_examples(whole, axis, std::ssize(examples), position_of, memory);
  }
  return batch_;
}

}  // namespace twite::train

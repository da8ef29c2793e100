#include "train/slots.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "train/checkpoint.h"

namespace twite::train {

const Slot* first_not_finite(std::span<const Slot> slots, const std::byte* block, size_t from) {
  for (const Slot& slot : slots) {
    if (slot.kind == Slot::Kind::kBuffer) continue;
    const void* data = block + (slot.offset - from);
    const std::span values(static_cast<const float*>(data), slot.bytes / sizeof(float));
    if (!std::ranges::all_of(values, [](float x) { return std::isfinite(x); })) return &slot;
  }
  return nullptr;
}

void fail_not_finite(const std::string& what) {
  fail(Code::kNotFinite, what, " is not finite; the weights are as they were. Look for an ",
       "infinity or a NaN in the data, scale it, or lower the learning rate");
}

void save_slots(std::span<const Slot> slots, const char* prefix, const std::byte* block,
                safetensors::Contents& contents) {
  for (const Slot& slot : slots) {
    contents.tensors.push_back({prefix + slot.name, slot.dtype, slot.shape(), block + slot.offset});
  }
}

void read_slots(std::span<const Slot> slots, const char* prefix, const safetensors::File& file,
                std::byte* block) {
  for (const Slot& slot : slots) {
    const Constant& saved = saved_tensor(file, prefix + slot.name, slot.dtype, slot.shape());
    saved.read(0, saved.count(), block + slot.offset);
  }
  if (const Slot* slot = first_not_finite(slots, block)) {
    fail(Code::kInvalidCheckpoint, "its tensor ", quote(prefix + slot->name), " is not finite");
  }
}

}  // namespace twite::train

#include "backends/accelerator.h"
#include "backends/vulkan/lowering.h"
#include "base/checked.h"

namespace twite::vulkan {
namespace {

void append_words(std::vector<uint32_t>& target, std::initializer_list<Word> words) {
  for (const Word word : words) {
    if (word.bits < INT32_MIN || word.bits > UINT32_MAX) {
      throw DeviceFault{str("vulkan counts in 32 bits, and the model needs ", word.bits)};
    }
    target.push_back(static_cast<uint32_t>(word.bits));
  }
}

}  // namespace

Dispatch& Dispatch::read(const Slot& slot) {
  bindings_.push_back({{slot}});
  return *this;
}

Dispatch& Dispatch::write(const Slot& slot) {
  read(slot).bindings_.back().written = true;
  return *this;
}

Dispatch& Dispatch::read_all(std::span<const Slot> slots) {
  bindings_.push_back({{slots.begin(), slots.end()}, false, static_cast<int>(pushed_.size())});
  pushed_.resize(pushed_.size() + slots.size());
  return *this;
}

Dispatch& Dispatch::report(std::string words) {
  report_binding_ = static_cast<int>(bindings_.size());
  report_words_ = std::move(words);
  return write({});
}

Dispatch& Dispatch::constants(std::initializer_list<Word> words) {
  append_words(constants_, words);
  return *this;
}

Dispatch& Dispatch::push(std::initializer_list<Word> words) {
  append_words(pushed_, words);
  return *this;
}

Dispatch& Dispatch::workgroup(int x, int y, int z) {
  constants_[0] = static_cast<uint32_t>(x);
  constants_[1] = static_cast<uint32_t>(y);
  constants_[2] = static_cast<uint32_t>(z);
  return *this;
}

Dispatch& Dispatch::groups(int64_t x, int64_t y, int64_t z) {
  groups_ = {x, y, z};
  return *this;
}

Dispatch& Dispatch::threads(int64_t x, int64_t y, int64_t z) {
  return groups(ceil_div(x, constants_[0]), ceil_div(y, constants_[1]), ceil_div(z, constants_[2]));
}

Dispatch& Dispatch::cost(int64_t steps) {
  cost_ = steps;
  return *this;
}

}  // namespace twite::vulkan

#include "runtime/tensor_list.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "runtime/storage.h"

namespace twite {
namespace {

struct Range {
  const void* data;
  size_t bytes;
};

bool overlap(Range a, Range b) {
  const auto begin_a = reinterpret_cast<uintptr_t>(a.data);
  const auto begin_b = reinterpret_cast<uintptr_t>(b.data);
  if (a.bytes == 0 || b.bytes == 0) return false;
  return begin_a <= begin_b ? begin_b - begin_a < a.bytes : begin_a - begin_b < b.bytes;
}

// All that a run may write or free.
Range range_of(const TensorList::Entry& entry) {
  if (entry.owned.data() != nullptr) return {entry.owned.data(), entry.owned.size()};
  return {entry.tensor.data, entry.tensor.bytes};
}

}  // namespace

const TensorList::Entry* TensorList::find(std::string_view name) const {
  const auto entry = std::ranges::find(entries_, name, &Entry::name);
  return entry == entries_.end() ? nullptr : &*entry;
}

TensorList::Entry& TensorList::find_or_add(std::string_view name) {
  const auto entry = std::ranges::find(entries_, name, &Entry::name);
  return entry != entries_.end() ? *entry : entries_.emplace_back(Entry{std::string(name)});
}

void TensorList::set(std::string_view name, const TensorView& tensor) {
  const Entry* old = find(name);
  const bool reuses =
      old != nullptr && old->owned.data() != nullptr && old->owned.size() == tensor.bytes;
  Buffer fresh = reuses ? Buffer() : Buffer(tensor.bytes);
  Entry& entry = find_or_add(name);
  std::byte* copy = reuses ? entry.owned.data() : fresh.data();
  // The source may lie in the entry's old memory.
  if (tensor.bytes != 0) std::memmove(copy, tensor.data, tensor.bytes);
  if (!reuses) entry.owned = std::move(fresh);
  entry.tensor = {tensor.dtype, tensor.shape, copy, tensor.bytes};
  entry.lent = false;
  entry.value.reset();
}

void TensorList::lend(std::string_view name, const TensorView& tensor) {
  Entry& entry = find_or_add(name);
  if (overlap({entry.owned.data(), entry.owned.size()}, {tensor.data, tensor.bytes})) {
    fail(Code::kInvalidArgument, "the memory belongs to the tensor that it would replace");
  }
  entry.owned = Buffer();
  entry.tensor = tensor;
  entry.lent = true;
  entry.value.reset();
}

void TensorList::set_value(std::string_view name, FixedValue value) {
  Entry& entry = find_or_add(name);
  entry.owned = Buffer();
  entry.tensor = {};
  entry.lent = false;
  entry.value = std::move(value);
}

void TensorList::require_apart(const TensorList& inputs) const {
  // Owned memory is apart from all other owned memory, so one of the two is lent.
  for (const TensorList* list : {&inputs, this}) {
    for (const Entry& lent : list->entries_) {
      if (!lent.lent) continue;
      const auto refuse_overlap = [&](const Entry& output, const Entry& other, const char* kind) {
        if (&output == &other || !overlap(range_of(output), range_of(other))) return;
        fail(Code::kInvalidArgument, "output ", quote(output.name), " overlaps ", kind, ' ',
             quote(other.name), " in memory; copy one of them, or use two lists in turn");
      };
      for (const Entry& output : entries_) {
        refuse_overlap(output, lent, list == this ? "output" : "input");
      }
      if (list != this) continue;
      for (const Entry& input : inputs.entries_) refuse_overlap(lent, input, "input");
    }
  }
}

void TensorList::arrange_as_outputs(std::span<const Spec> outputs, const TensorList& inputs) {
  require_apart(inputs);
  if (std::ranges::equal(entries_, outputs, {}, &Entry::name, &Spec::name)) return;

  const auto is_stranger = [&](const Entry& entry) {
    return std::ranges::find(outputs, entry.name, &Spec::name) == outputs.end();
  };
  for (const Entry& entry : entries_) {
    if (!entry.lent || !is_stranger(entry)) continue;
    std::vector<std::string> names;
    for (const Spec& output : outputs) names.push_back(printable(output.name));
    fail(Code::kInvalidArgument, "the lent tensor ", quote(entry.name),
         " is not an output\n  the model gives: ", join(names, "; "));
  }

  std::vector<Entry> arranged;
  arranged.reserve(outputs.size());
  for (const Spec& output : outputs) arranged.push_back({output.name, {.shape = {0}}});
  for (Entry& entry : entries_) {
    const auto place = std::ranges::find(arranged, entry.name, &Entry::name);
    if (place != arranged.end()) *place = std::move(entry);
  }
  entries_ = std::move(arranged);
}

void* TensorList::prepare(size_t index, const TensorView& output) {
  Entry& entry = entries_[index];
  TensorView& tensor = entry.tensor;
  if (!entry.lent) {
    entry.value.reset();
    tensor = {.shape = {0}};  // What stays if there is no memory.
    refit(entry.owned, output.bytes);
    tensor = {output.dtype, output.shape, entry.owned.data(), output.bytes};
  } else if (tensor.dtype != output.dtype || tensor.shape != output.shape) {
    fail(Code::kInvalidArgument, "output ", quote(entry.name), ": the result is ", output.dtype,
         ' ', output.shape, ", but the tensor that was lent for it is ", tensor.dtype, ' ',
         tensor.shape);
  }
  return tensor.data;
}

}  // namespace twite

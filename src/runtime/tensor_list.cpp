#include "runtime/tensor_list.h"

#include <algorithm>
#include <cstring>
#include <tuple>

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

std::vector<size_t>::const_iterator TensorList::first_from(std::string_view name) const {
  return std::ranges::partition_point(by_name_, [&](size_t i) { return entries_[i].name < name; });
}

const TensorList::Entry* TensorList::find(std::string_view name) const {
  const auto place = first_from(name);
  if (place != by_name_.end() && entries_[*place].name == name) return &entries_[*place];
  if (!has_aliases_ || name.empty()) return nullptr;
  const auto entry = std::ranges::find_if(
      entries_, [&](const Entry& each) { return each.spec && each.spec->alias == name; });
  return entry == entries_.end() ? nullptr : &*entry;
}

TensorList::Entry& TensorList::find_or_add(std::string_view name) {
  if (const Entry* entry = find(name)) {
    return entries_[static_cast<size_t>(entry - entries_.data())];
  }
  // First, so that nothing can fail once the entry is there.
  if (by_name_.size() == by_name_.capacity()) by_name_.reserve(2 * by_name_.size() + 4);
  const auto place = first_from(name);
  entries_.push_back({std::string(name)});
  by_name_.insert(place, entries_.size() - 1);
  return entries_.back();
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
  entry.spec.reset();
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
  entry.spec.reset();
}

void TensorList::set_value(std::string_view name, FixedValue value) {
  Entry& entry = find_or_add(name);
  entry.owned = Buffer();
  entry.tensor = {};
  entry.lent = false;
  entry.value = std::move(value);
  entry.spec.reset();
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

void TensorList::arrange_as_outputs(std::span<const SharedSpec> outputs, const TensorList& inputs) {
  require_apart(inputs);
  const auto name_of = [](const SharedSpec& spec) -> const std::string& { return spec->name; };
  if (!std::ranges::equal(entries_, outputs, {}, &Entry::name, name_of)) {
    TensorList arranged;
    arranged.entries_.reserve(outputs.size());
    for (const SharedSpec& output : outputs) {
      arranged.entries_.push_back({.name = output->name, .tensor = {.shape = {0}}, .spec = output});
      arranged.by_name_.push_back(arranged.by_name_.size());
      arranged.has_aliases_ = arranged.has_aliases_ || !output->alias.empty();
    }
    // Of two outputs with one name, the first is found.
    std::ranges::sort(arranged.by_name_, [&](size_t a, size_t b) {
      return std::tie(outputs[a]->name, a) < std::tie(outputs[b]->name, b);
    });
    for (const Entry& entry : entries_) {
      const Entry* place = arranged.find(entry.name);
      const Entry* by_name = place == nullptr ? nullptr : find(place->name);
      if (!entry.lent || (place != nullptr && (by_name == nullptr || by_name == &entry))) continue;
      std::vector<std::string> names;
      for (const SharedSpec& output : outputs) names.push_back(printable(output->name));
      fail(Code::kInvalidArgument, "the lent tensor ", quote(entry.name),
           place == nullptr ? " is not an output" : " is in the list under its other name too",
           "\n  the model gives: ", join(names, "; "));
    }
    for (Entry& entry : entries_) {
      if (arranged.find(entry.name) == nullptr) continue;
      Entry& place = arranged.find_or_add(entry.name);
      if (place.lent) continue;
      place.tensor = entry.tensor;
      place.lent = entry.lent;
      place.owned = std::move(entry.owned);
    }
    *this = std::move(arranged);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (entries_[i].spec != outputs[i]) entries_[i].spec = outputs[i];
    has_aliases_ = has_aliases_ || !outputs[i]->alias.empty();
  }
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

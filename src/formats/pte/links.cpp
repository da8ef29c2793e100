#include "formats/pte/links.h"

#include <algorithm>

#include "base/text.h"
#include "formats/lowering/expect.h"

namespace twite::pte {
namespace {

class Linker {
 public:
  Linker(Method& method, Allowance& allowance)
      : method_(method),
        entries_(method.entries),
        allowance_(allowance),
        defined_(entries_.size()),
        touched_(entries_.size()),
        first_computed_(entries_.size()) {}

  void run() {
    for (const Place input : method_.inputs) define(input);
    for (Instruction& instruction : method_.instructions) find_definitions(instruction);
    find_views();
    const size_t count = method_.instructions.size();
    for (size_t i = 0; i < count; ++i) find_uses(i);
    for (const Place output : method_.outputs) note_read(output, count + 1);
    find_states();
  }

 private:
  void define(Place place) {
    defined_[place] = true;
    first_computed_ = std::min(first_computed_, place);
  }

  void find_definitions(Instruction& instruction) {
    const Kernel* kernel = method_.kernel_of(instruction);
    // A scan starts what it carries by a copy into memory that holds nothing yet.
    if (instruction.is_in_place && kernel->resolved.name == "copy" &&
        instruction.inputs.size() > 1) {
      const Place self = instruction.inputs[0];
      if (!touched_[self] && !defined_[self] && self > first_computed_) {
        instruction = {Instruction::Kind::kMove, 0, {instruction.inputs[1]}, {self}};
      }
    }
    for (const Place input : instruction.inputs) touched_[input] = true;
    for (const Place output : instruction.outputs) {
      if (!instruction.is_in_place || output != instruction.inputs[0]) define(output);
    }
  }

  // A view of fixed sizes has no instruction: it is one more tensor at its base's address. Entries
  // are in the order of the graph, and a base outlives its views, so it is the latest one there.
  // Weights come first, and equal ones are stored once. A view that fits several stands alone.
  void find_views() {
    std::unordered_map<std::string, Place> latest;
    for (Place place = 0; place < entries_.size(); ++place) {
      Entry& entry = entries_[place];
      if (entry.address.empty()) continue;
      const std::string key = str(entry.address, ' ', entry.dtype, element_count(entry.sizes));
      const auto [found, is_new] = latest.try_emplace(key, place);
      if (is_new) continue;
      if (place < first_computed_ && !entry.is_planned && entry.name.empty()) {
        found->second = kNowhere;
      } else if (defined_[place] || found->second == kNowhere) {
        found->second = defined_[place] ? place : kNowhere;
      } else {
        entry.base = found->second;
      }
    }
  }

  void note_read(Place place, size_t until) {
    const Entry& entry = entries_[place];
    allowance_.spend(entry.items.size());
    if (const auto* literals = entry.literal.as<aten::Argument::List>()) {
      allowance_.spend(literals->size());
    }
    entries_[method_.owner(place)].last_read = until;
    for (const Place item : entry.items) {
      if (item != kNowhere) entries_[method_.owner(item)].last_read = until;
    }
  }

  void find_uses(size_t index) {
    Instruction& instruction = method_.instructions[index];
    for (const Place input : instruction.inputs) note_read(input, index + 1);
    if (instruction.kind == Instruction::Kind::kJump && instruction.target <= index) {
      method_.instructions[instruction.target].loop_end = index + 1;
    }
    if (instruction.is_in_place) {
      // The result is the first argument, under another number.
      const Place self = instruction.inputs[0];
      const Place result = std::exchange(instruction.outputs[0], self);
      if (result > self && !entries_[result].is_written && entries_[result].last_read == 0) {
        redirect(result, method_.owner(self));
      }
    }
    for (const Place output : instruction.outputs) {
      Entry& entry = entries_[output];
      entries_[method_.owner(output)].is_written = true;
      lowering::expect(entry.kind != Entry::Kind::kList, "instruction ", index,
                       " writes to a list");
      if (entry.kind == Entry::Kind::kLiteral) entry.dtype = number_type(instruction);
    }
  }

  void redirect(Place alias, Place owner) {
    allowance_.spend(entries_.size() / 64);
    for (Entry& entry : entries_) {
      if (entry.base == alias) entry.base = owner;
    }
    entries_[alias].base = owner;
  }

  // The file has an int in the place of every number that is computed.
  DType number_type(const Instruction& instruction) const {
    const Kernel* kernel = method_.kernel_of(instruction);
    if (kernel != nullptr && kernel->result != DType::kUnknown) return kernel->result;
    const bool counts = kernel != nullptr && (kernel->kind == Kernel::Kind::kAxisSize ||
                                              kernel->kind == Kernel::Kind::kElementCount);
    DType dtype = DType::kUnknown;
    for (const Place input : instruction.inputs) {
      dtype = aten::promote_types(dtype, entries_[input].dtype);
    }
    if (counts || is_integer(dtype)) return DType::kI64;
    return dtype == DType::kBool ? dtype : DType::kF64;
  }

  // A buffer is a tensor that comes before the inputs, and is no constant. One that this method
  // only reads is a state too, unless the file has its elements: another method may be its writer.
  void find_states() {
    for (Place place = 0; place < first_computed_; ++place) {
      Entry& entry = entries_[place];
      if (entry.kind != Entry::Kind::kTensor || entry.base != kNowhere) continue;
      const bool is_filled_elsewhere = !entry.is_stored && !entry.address.empty();
      entry.is_state = entry.is_written || (is_filled_elsewhere && entry.last_read > 0);
      if (entry.is_state) entry.last_read = method_.instructions.size() + 1;
    }
  }

  Method& method_;
  std::vector<Entry>& entries_;
  Allowance& allowance_;
  std::vector<bool> defined_;  // By place: whether it is an input, or an instruction's result.
  std::vector<bool> touched_;
  Place first_computed_;
};

}  // namespace

void link(Method& method, Allowance& allowance) { Linker(method, allowance).run(); }

}  // namespace twite::pte

#include "runtime/state.h"

#include <algorithm>
#include <cstring>

#include "base/checked.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/name_lists.h"
#include "runtime/fixed_value.h"
#include "runtime/storage.h"

namespace twite {
namespace {

// More than there can be readers.
constexpr int kChangingUser = 1 << 16;

// The address differs between processes, the time between forks, and the count between threads.
uint64_t fresh_seed() {
  static std::atomic<uint64_t> count{0};
  const uint64_t place = reinterpret_cast<uintptr_t>(&count);
  return hash_combine(hash_combine(place, static_cast<uint64_t>(now_ns())), count++);
}

// Copies a tensor between the file's layout and the one with `axis` outermost.
void move_axis(const TensorView& tensor, int axis, bool outwards, std::byte* target) {
  if (tensor.bytes == 0) return;
  auto rows = static_cast<size_t>(element_count(tensor.shape, 0, axis));
  auto columns = static_cast<size_t>(tensor.shape[axis]);
  const size_t item = tensor.bytes / rows / columns;
  if (!outwards) std::swap(rows, columns);
  const auto* source = static_cast<const std::byte*>(tensor.data);
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column, source += item) {
      std::memcpy(target + (((column * rows) + row) * item), source, item);
    }
  }
}

// The size that the caller's inputs have along an axis of this name.
std::optional<int64_t> size_named(const std::string& name, std::span<const Spec> inputs,
                                  std::span<const TensorView> bound) {
  for (size_t i = 0; i < bound.size(); ++i) {
    const Spec& spec = inputs[i];
    // An input may take another rank than it declares.
    if (!spec.shape || std::ssize(*spec.shape) != bound[i].shape.size()) continue;
    for (int axis = 0; axis < bound[i].shape.size(); ++axis) {
      if ((*spec.shape)[axis].name == name) return bound[i].shape[axis];
    }
  }
  return std::nullopt;
}

// A merged decoder gives an empty tensor for a cache of the encoder's that it has only read.
bool stays_when_empty(const StateSlot& slot) {
  return slot.kind == StateSlot::Kind::kCache &&
         slot.spec.name.find("encoder") != std::string::npos;
}

}  // namespace

State::Use::Use(const State& state, bool changes)
    : users_(state.users_), weight_(changes ? kChangingUser : 1) {
  int users = users_.load();
  do {
    if (changes ? users != 0 : users >= kChangingUser) {
      fail(Code::kInvalidArgument,
           "the state is in use by another call; give each thread a state of its own");
    }
  } while (!users_.compare_exchange_weak(users, users + weight_));
}

State::Use::~Use() { users_ -= weight_; }

State::State(std::shared_ptr<const Wiring> wiring, WeightCache& weights,
             std::optional<uint64_t> seed)
    : wiring_(std::move(wiring)), seed_(seed), cells_(wiring_->slots.size()) {
  for (size_t i = 0; i < cells_.size(); ++i) {
    const StateSlot& slot = wiring_->slots[i];
    if (slot.initial) cells_[i].initial = weights.plain(*slot.initial);
  }
  reset();
}

void State::reset(int64_t calls) {
  const Use use(*this, true);
  for (size_t i = 0; i < cells_.size(); ++i) {
    const StateSlot& slot = wiring_->slots[i];
    cells_[i].started = false;
    cells_[i].outer = 0;
    if (!slot.is_pair()) cells_[i].shape = first_shape(slot, {});
    if (slot.kind == StateSlot::Kind::kRandom) {
      stream_ = {static_cast<int64_t>(seed_ ? *seed_ : fresh_seed()), calls};
    }
  }
}

Dims State::first_shape(const StateSlot& slot, std::span<const TensorView> bound) const {
  if (!slot.spec.shape) {
    fail(Code::kInvalidInput, "state ", quote(slot.spec.name),
         ": the model's file gives it no shape, so set it before the first call");
  }
  Dims shape;
  for (const Spec::Axis& axis : *slot.spec.shape) {
    if (axis.size >= 0 || shape.size() == slot.growing_axis) {
      shape.push_back(std::max<int64_t>(axis.size, 0));
    } else {
      shape.push_back(size_named(axis.name, wiring_->inputs, bound).value_or(1));
    }
  }
  return shape;
}

// With the file's shape, whatever the layout.
TensorView State::view(size_t slot) const {
  const Cell& cell = cells_[slot];
  const StateSlot& declared = wiring_->slots[slot];
  const void* data = cell.held.data();
  if (!cell.started && !declared.is_pair()) {
    data = cell.initial ? static_cast<const void*>(cell.initial->data()) : stream_.data();
  }
  const DType dtype = declared.spec.dtype;
  // An input is only read.
  return {dtype, cell.shape, const_cast<void*>(data), byte_size(dtype, element_count(cell.shape))};
}

size_t State::find(std::string_view name, Code otherwise) const {
  const std::vector<StateSlot>& slots = wiring_->slots;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].spec.name == name) return i;
  }
  std::vector<std::string> names;
  for (const StateSlot& slot : slots) names.push_back(printable(slot.spec.name));
  fail(otherwise, "the state has no tensor named ", quote(name), "; it has ",
       names.empty() ? "none" : join_some(names, ", "));
}

// ---- Reading and writing

void State::read(std::string_view name, TensorList& tensors) const {
  const Use use(*this, false);
  const size_t index = find(name, Code::kInvalidArgument);
  const StateSlot& slot = wiring_->slots[index];
  const Cell& cell = cells_[index];
  if (cell.started ? cell.outer == 0 : !slot.is_pair()) {
    tensors.set(name, view(index));
    return;
  }
  const Tensor copy(slot.spec.dtype, cell.started ? cell.shape : first_shape(slot, {}));
  if (cell.started) {
    move_axis(view(index), cell.outer, false, copy.data());
  } else {
    std::memset(copy.data(), 0, copy.bytes());
  }
  tensors.set(name, view_of(copy));
}

void State::write(const TensorList& tensors) {
  const Use use(*this, true);
  std::vector<std::pair<size_t, Buffer>> copies;
  for (const TensorList::Entry& entry : tensors.entries()) {
    const size_t index = find(entry.name, Code::kInvalidInput);
    const StateSlot& slot = wiring_->slots[index];
    TensorView tensor = entry.tensor;
    // A cache may be empty, whatever its range says.
    if (slot.growing_axis >= 0 && slot.growing_axis < tensor.shape.size() && slot.spec.shape &&
        tensor.shape[slot.growing_axis] == 0) {
      tensor.shape[slot.growing_axis] = (*slot.spec.shape)[slot.growing_axis].range.low;
    }
    if (!fits(slot.spec, tensor)) {
      fail(Code::kInvalidInput, "state ", quote(entry.name), ": expected ", type_text(slot.spec),
           ", but got ",
           entry.value ? value_text(entry) : str(tensor.dtype, ' ', entry.tensor.shape));
    }
    const Buffer& copy = copies.emplace_back(index, Buffer(tensor.bytes)).second;
    if (tensor.bytes != 0) std::memcpy(copy.data(), tensor.data, tensor.bytes);
  }
  for (size_t i = 0; i < copies.size(); ++i) {
    Cell& cell = cells_[copies[i].first];
    cell.held = std::move(copies[i].second);
    cell.shape = tensors.entries()[i].tensor.shape;
    cell.outer = 0;
    cell.started = true;
  }
}

// ---- A call

void State::supply(std::span<const TensorView> bound, std::span<TensorView> inputs) {
  caches_filled_ = false;
  for (size_t i = 0; i < cells_.size(); ++i) {
    const StateSlot& slot = wiring_->slots[i];
    Cell& cell = cells_[i];
    if (slot.is_pair() && !cell.started) {
      cell.shape = first_shape(slot, bound);
      const size_t bytes = view(i).bytes;
      if (cell.held.data() == nullptr || cell.held.size() < bytes) cell.held = Buffer(bytes);
      std::memset(cell.held.data(), 0, bytes);
    }
    const TensorView& input = inputs[slot.carry.input] = view(i);
    if (slot.kind == StateSlot::Kind::kCache && cell.started && input.bytes != 0) {
      caches_filled_ = true;
    }
    if (slot.growing_axis >= 0 && slot.spec.shape) {
      const Spec::Axis& axis = (*slot.spec.shape)[slot.growing_axis];
      if (axis.range.high < kMaxSymbolValue && cell.shape[slot.growing_axis] > axis.range.high) {
        fail(Code::kInvalidInput, "state ", quote(slot.spec.name),
             " is full: ", printable(axis.name), " is ", cell.shape[slot.growing_axis],
             ", and the export allows at most ", axis.range.high, "; reset it");
      }
    }
  }
  if (wiring_->cache_switch != Wiring::kNowhere) {
    inputs[wiring_->cache_switch] = {DType::kBool, wiring_->cache_switch_shape, &caches_filled_, 1};
  }
}

void State::lay_out(std::span<const int> outer_axes, std::span<TensorView> inputs) {
  for (size_t i = 0; i < outer_axes.size(); ++i) {
    Cell& cell = cells_[i];
    const int wanted = outer_axes[i];
    // Between two outer axes, the way leads through the file's layout.
    while (cell.outer != wanted) {
      const TensorView tensor = view(i);
      const bool outwards = cell.outer == 0;
      if (tensor.bytes != 0) {
        refit(cell.spare, tensor.bytes);
        move_axis(tensor, outwards ? wanted : cell.outer, outwards, cell.spare.data());
        std::swap(cell.held, cell.spare);
      }
      cell.outer = outwards ? wanted : 0;
    }
    TensorView& input = inputs[wiring_->slots[i].carry.input];
    input.data = cell.held.data();
    if (wanted != 0) input.shape = permuted(cell.shape, storage_order(cell.shape.size(), wanted));
  }
}

void* State::prepare(size_t slot, const TensorView& next, bool in_place) {
  Cell& cell = cells_[slot];
  const StateSlot& declared = wiring_->slots[slot];
  const bool ignored = next.bytes == 0 && stays_when_empty(declared);
  if (!ignored && (next.dtype != declared.spec.dtype || next.shape.size() != cell.shape.size())) {
    fail(Code::kInvalidArgument, "state ", quote(declared.spec.name), " is ",
         type_text(declared.spec), ", but the output that is paired with it is ", next.dtype, ' ',
         next.shape);
  }
  if (ignored) {
    cell.next_shape = permuted(cell.shape, storage_order(cell.shape.size(), cell.outer));
    cell.next_in_place = true;
    return cell.held.data();
  }
  cell.next_shape = next.shape;
  cell.next_in_place = in_place;

  // Half as much again, so that all the moves together copy the final state no more than twice.
  const bool grows = next.bytes > view(slot).bytes;
  const auto roomy = [&] {
    return checked_cast<size_t>(checked_mul(checked_cast<int64_t>(next.bytes), grows ? 3 : 2) / 2);
  };
  if (!in_place) {
    if (cell.spare.data() == nullptr || cell.spare.size() < next.bytes) refit(cell.spare, roomy());
    return cell.spare.data();
  }
  cell.spare = Buffer();
  if (cell.held.size() < next.bytes) {
    Buffer larger(roomy());
    std::memcpy(larger.data(), cell.held.data(), view(slot).bytes);
    cell.held = std::move(larger);
  }
  return cell.held.data();
}

void State::commit() {
  for (Cell& cell : cells_) {
    if (!cell.next_in_place) std::swap(cell.held, cell.spare);
    cell.shape = permuted(cell.next_shape,
                          inverse_permutation(storage_order(cell.next_shape.size(), cell.outer)));
    cell.started = true;
  }
}

std::string State::describe_pairs() const {
  std::vector<std::string> pairs;
  for (size_t i = 0; i < wiring_->carries.size(); ++i) {
    const Spec& spec = wiring_->slots[i].spec;
    pairs.push_back(str(printable(spec.name), ' ', spec.dtype, ' ', cells_[i].shape));
  }
  if (pairs.empty()) return {};
  return str("\n  the state holds: ", join_some(pairs, "; ", 4),
             "\n  for other sizes, reset the state or set its tensors");
}

}  // namespace twite

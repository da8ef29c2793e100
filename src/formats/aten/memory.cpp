#include "formats/aten/memory.h"

#include "base/checked.h"
#include "formats/aten/views.h"

namespace twite::aten {
namespace {

// `source`, changed so that `node` would make `result` of it. Absent if there is no quick way.
Value undo_move(const Node& node, Value source, Value result) {
  if (node.as<op::Reshape>() != nullptr) return make::reshape(result, source.shape());
  if (const auto* transpose = node.as<op::Transpose>()) {
    return make::transpose(result, inverse_permutation(transpose->order));
  }
  const auto* slice = node.as<op::Slice>();
  if (slice == nullptr) return {};
  std::vector<Stretch> cut;
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (slice->shape[axis] == source.size(axis)) continue;
    cut.push_back({axis, slice->start[axis], slice->shape[axis], slice->step[axis]});
  }
  return cut.size() == 1 ? with_stretch(source, cut[0], result) : Value();
}

Value undo_moves(Value parent, Value view, Value result) {
  Builder& builder = view.builder();
  while (result && view != parent) {
    const Node* producer = builder.graph().producer(view.id());
    if (producer == nullptr || producer->inputs.size() != 1) return {};
    const Node node = *producer;  // Adding nodes moves the graph's own.
    view = builder.value(node.inputs[0]);
    result = undo_move(node, view, result);
  }
  return result;
}

}  // namespace

Memory::Id Memory::add(Value value) {
  const Id id = entries_.size();
  entries_.push_back({value, id, id});
  return id;
}

Memory::Id Memory::add_view(Id parent, Value value, Recipe recipe) {
  const Id root = owner(parent);
  entries_.push_back({value, root, parent, std::move(recipe), entries_[root].writes});
  return entries_.size() - 1;
}

Memory::Id Memory::add_alias(Id parent, Value value, Recipe recipe) {
  const Id id = add_view(parent, value, std::move(recipe));
  entries_[id].is_alias = true;
  return id;
}

Value Memory::read(Id tensor) {
  const uint64_t writes = entries_[owner(tensor)].writes;
  std::vector<Id> stale;
  for (Id id = tensor; entries_[id].writes != writes; id = entries_[id].parent) stale.push_back(id);
  for (; !stale.empty(); stale.pop_back()) {
    Entry& entry = entries_[stale.back()];
    entry.value = entry.recipe(entries_[entry.parent].value);
    entry.writes = writes;
  }
  return entries_[tensor].value;
}

void Memory::write(Id tensor, Value value) {
  for (Id id = tensor; id != owner(tensor); id = entries_[id].parent) read(id);
  const uint64_t writes = ++entries_[owner(tensor)].writes;
  for (Id id = tensor; id != owner(tensor); id = entries_[id].parent) {
    Entry& entry = entries_[id];
    if (entry.is_alias) {
      entry.value = value;
      entry.writes = writes;
      continue;
    }
    const Value parent = entries_[entry.parent].value;
    Value changed = undo_moves(parent, entry.value, value);
    if (!changed) changed = with_places(parent, entry.recipe(places_in(parent)), value);
    value = changed;
  }
  entries_[owner(tensor)].value = value;
}

// Each run of axes that is dense in itself must be covered by whole axes of the new shape.
bool reshapes_in_place(std::span<const int64_t> sizes, std::span<const int64_t> strides,
                       std::span<const int64_t> shape) {
  int64_t covered = 1;
  int64_t count = 1;
  std::optional<int64_t> dense_stride;
  for (size_t axis = std::min(sizes.size(), strides.size()); axis-- > 0;) {
    if (sizes[axis] == 1) continue;
    if (dense_stride && strides[axis] != *dense_stride) {
      for (; covered < count && !shape.empty(); shape = shape.first(shape.size() - 1)) {
        covered = checked_mul(covered, shape.back());
      }
      if (covered != count) return false;
    }
    count = checked_mul(count, sizes[axis]);
    dense_stride = checked_mul(strides[axis], sizes[axis]);
  }
  return true;
}

}  // namespace twite::aten

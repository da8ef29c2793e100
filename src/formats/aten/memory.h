// Tensors that share memory and change in place, on top of a graph whose values never change.
//
// A view remembers how it was made from its parent. A write goes up to the tensor that owns the
// memory, and any view of that is made again when it is next read.
#pragma once

#include <deque>

#include "graph/builder.h"

namespace twite::aten {

class Memory {
 public:
  using Id = size_t;
  using Recipe = std::function<Value(Value parent)>;  // Only moves elements, of any type.

  Id add(Value value);
  Id add_view(Id parent, Value value, Recipe recipe);
  // A view of all elements in their places, which only a trainer tells from its parent: a detach or
  // an idle dropout. What is written to it is not put through the recipe a second time.
  Id add_alias(Id parent, Value value, Recipe recipe);
  Id owner(Id tensor) const { return entries_[tensor].owner; }

  Value read(Id tensor);
  void write(Id tensor, Value value);  // Of the tensor's type.

 private:
  struct Entry {
    Value value;
    Id owner = 0;
    Id parent = 0;
    Recipe recipe;
    uint64_t writes = 0;  // To the owner, when `value` was made.
    bool is_alias = false;
  };
  std::deque<Entry> entries_;
};

// Whether a tensor of these sizes and strides takes `shape` without a copy.
bool reshapes_in_place(std::span<const int64_t> sizes, std::span<const int64_t> strides,
                       std::span<const int64_t> shape);

}  // namespace twite::aten

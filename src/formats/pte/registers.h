// What each entry of a method holds, at one point of the walk over its instructions.
#pragma once

#include "formats/pte/method.h"

namespace twite::pte {

// A tensor has its axes in the logical order, whatever its dim order. These two convert.
Value as_in_memory(Value tensor, const Entry& entry);
Value from_memory(Value tensor, const Entry& entry);

class Registers {
 public:
  // Adds the weights that the method reads to `builder`.
  Registers(const Method& method, Builder& builder);

  // As values of `user`, which may be a region.
  aten::Argument read(Builder& user, Place place) const;
  Value value(Builder& user, Place place) const;  // A number as a tensor of rank 0.

  // A tensor gets the entry's element type, and must have the sizes that the file fixes. For an
  // integer, `changes` is as in aten::size_in.
  void write(Place place, Value value, bool changes = true);

  // An entry that is no view, as it is. Of a tensor that nothing has written, None.
  aten::Argument& operator[](Place place) { return held_[place]; }

 private:
  const Method& method_;
  std::vector<aten::Argument> held_;
};

}  // namespace twite::pte

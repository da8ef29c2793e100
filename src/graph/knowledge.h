// What a Builder knows about the elements of one value.
#pragma once

#include "graph/builder.h"

namespace twite {

// What a value's elements depend on, beside constants.
struct Dependence {
  bool sizes = false;       // The sizes of the graph's inputs.
  uint64_t inputs = 0;      // The elements of these small inputs, a bit for each.
  bool data = false;        // Something that changes with most calls, and is not worth an import.
  bool unknowable = false;  // Something that no fact can tell.
  bool weights = false;     // Named float constants, which a trainer may change.

  bool none() const { return !sizes && inputs == 0 && !data && !unknowable; }
  void merge(const Dependence& other) {
    sizes = sizes || other.sizes;
    inputs |= other.inputs;
    data = data || other.data;
    unknowable = unknowable || other.unknowable;
    weights = weights || other.weights;
  }
};

struct Builder::Knowledge {
  Dependence dependence;
  std::shared_ptr<const Tensor> evaluated;
};

// Whether its shape is constant, with at most Builder::kMaxTracked elements.
bool is_small(const Type& type);

}  // namespace twite

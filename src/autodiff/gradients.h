// The gradients that have been found so far, by value.
//
// A gradient may be "compact": of its value's rank, but with size 1 along axes on which it does not
// vary. So the gradient of a sum or a mean is never written out only to be multiplied.
#pragma once

#include <unordered_map>

#include "graph/make.h"

namespace twite::autodiff {

class Gradients {
 public:
  // Adds to x's gradient. `term` may be compact.
  void add(Value x, Value term);

  // The same for a term that covers only the places from `start` on along `axis`. Parts that lie
  // side by side, as after a split, are joined once and not each padded.
  void add_part(Value x, int axis, const Size& start, Value term);

  // The same for the gradient of what a Gather read. It goes straight into the other terms.
  void add_gathered(Value x, const op::Gather& gather, Value indices, Value term);

  // The sum, which may be compact, or an absent value if nothing was added. It is then forgotten.
  Value take(Value x);

 private:
  struct Part {
    int axis;
    Size start;
    Value term;
  };
  struct Gathered {
    op::Scatter scatter;
    Value indices;
    Value term;
  };
  struct Terms {
    Value sum;
    std::vector<Part> parts;
    std::vector<Gathered> gathered;
  };

  static Value join_parts(Value x, std::vector<Part>& parts);

  std::unordered_map<ValueId, Terms> terms_;
};

// A tensor of x's type that holds one number.
Value filled_like(Value x, double number);

// A gradient of x, which may be compact or absent, in x's whole shape.
Value written_out(Value gradient, Value x);

// The gradient of an operand of the shape `narrow`, from that of its broadcast to `wide`. Both
// gradients may be compact.
Value sum_to(Value gradient, const Shape& wide, const Shape& narrow);

}  // namespace twite::autodiff

// A builder with three symbols, for tests that make graphs.
#pragma once

#include <gtest/gtest.h>

#include "backends/reference/reference.h"
#include "base/text.h"
#include "graph/make.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite::test {

class Building : public testing::Test {
 protected:
  Value input(Shape shape, DType dtype = DType::kF32) {
    return builder_.add_input(str("x", builder_.graph().inputs.size()), {dtype, std::move(shape)});
  }
  Value constant(Tensor tensor) { return make::constant(builder_, std::move(tensor)); }
  Value numbers(const std::vector<int64_t>& values) {
    return constant(ints({std::ssize(values)}, values));
  }

  // Whether the checks so far hold for these values of n, h and w.
  bool accepts(const Dims& symbols) const {
    for (const Check& check : builder_.graph().checks) {
      if (!check.holds(symbols)) return false;
    }
    return true;
  }

  Builder builder_{evaluate_node};
  Size n_ = builder_.add_symbol("n");
  Size h_ = builder_.add_symbol("h");
  Size w_ = builder_.add_symbol("w");
};

}  // namespace twite::test

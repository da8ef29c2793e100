// Building a small graph, optimizing it, and checking that it still computes the same.
#pragma once

#include <gtest/gtest.h>

#include "backends/windows.h"
#include "base/text.h"
#include "graph/make.h"
#include "passes/passes.h"
#include "support/interpret.h"

namespace twite::test {

// With every pass but those named.
Graph optimized(const Graph& graph, std::vector<std::string> disabled = {});

// The nodes in order: "transpose conv+bias+clamp chain(add mul)". An op::Quantized shows which
// of its operands and its result are quantized or float: "matmul+bias[qqf>q]".
std::string outline(const Graph& graph);

// With each op::Quantized decomposed, whose sizes may then be symbolic in interpret().
Graph in_floats(const Graph& graph);

// Random elements for each input, at these values of the symbols.
std::vector<Tensor> any_inputs(Random& random, const Graph& graph, const Dims& symbols);

// A test builds one graph after another, in which n, h and w are symbols.
class PassTest : public testing::Test {
 protected:
  // Only the named passes run, or all if there are none.
  explicit PassTest(const std::vector<std::string>& passes = {});

  Builder& builder() { return *builder_; }
  Value input(Shape shape, DType dtype = DType::kF32);
  Value weights(const Dims& shape, double low = -1, double high = 1);
  // Channels-last, with random weights.
  Value conv(Value x, int64_t outputs, const Window& window = square(3, 1), int64_t groups = 1);

  // Ends the graph and begins another. Gives the outline of the optimized graph, having checked on
  // the reference backend that it agrees with the original.
  std::string after(const std::vector<Value>& outputs, double tolerance = 1e-5);
  std::string after(Value output) { return after(std::vector{output}); }
  // The same without running them, for control flow and for large graphs.
  std::string after_unchecked(const std::vector<Value>& outputs);

  Random random_{7};
  Size n_;
  Size h_;
  Size w_;
  Graph original_;  // Of the last graph that was ended.
  Graph result_;

 private:
  void begin();

  std::vector<std::string> disabled_;
  std::unique_ptr<Builder> builder_;
};

inline Value relu(Value x) { return make::map(x, UnaryFn::kClamp, 0, __builtin_huge_valf()); }

}  // namespace twite::test

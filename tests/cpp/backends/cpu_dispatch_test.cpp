#include <limits>

#include "backends/cpu/cpu.h"
#include "backends/cpu_fixture.h"
#include "backends/windows.h"
#include "graph/decompose.h"

namespace twite::test {

// What falls back to the reference backend agrees with it, so no other test would notice.
TEST_P(Cpu, HasItsOwnKernelsForVisionModels) {
  const Tensor x = random_.floats({1, 6, 6, 8});
  const auto weights = [&](const Dims& shape) { return Operand(random_.floats(shape), true); };
  const Shape pads{0, 1, 1, 0};
  const Case cases[] = {
      {op::MatMul{}, {x, weights({8, 5})}},
      {op::MatMul{}, {x, random_.floats({1, 6, 8, 5})}},
      {op::Conv{square(3, 2)}, {x, weights({4, 8, 3, 3})}},
      {op::Conv{square(3, 1), 2}, {x, weights({4, 4, 3, 3})}},
      {op::Conv{square(5, 1), 8}, {x, weights({8, 1, 5, 5})}},
      {op::ConvTranspose{square(3, 2)}, {x, weights({8, 4, 3, 3})}},
      {op::Pool{op::Pool::Kind::kMax, square(3, 2)}, {x}},
      {op::Pool{op::Pool::Kind::kMean, square(3, 1)}, {x}},
      {op::Resize{{{1, 12}, {2, 12}}}, {x}},
      {op::Resize{{{1, 12}, {2, 12}}, op::Resize::Filter::kLinear}, {x}},
      {op::Map{{UnaryFn::kGelu}}, {x}},
      {op::Binary{BinaryFn::kMul}, {x, weights({1, 1, 1, 8})}},
      {op::Chain{{{BinaryFn::kAdd, 0, 0}}}, {x}},
      {op::Cast{DType::kF32}, {random_.tensor(DType::kU8, {9})}},
      {op::Reduce{Reduction::kMean, {1, 2}}, {x}},
      {op::Softmax{3}, {x}},
      {op::Normalize{{1, 2}}, {x}},
      {op::Transpose{{0, 3, 1, 2}}, {x}},
      {op::Broadcast{{2, 6, 6, 8}}, {x}},
      {op::Slice{pads, {1, 1, 1, 2}, {1, 5, 5, 4}}, {x}},
      {op::Concat{3}, {x, x}},
      {op::Pad{op::Pad::Mode::kReflect, pads, pads}, {x}},
      {op::Gather{3}, {x, ints({2}, {7, 0})}},
      {op::Gather{3, true}, {x, ints({1, 1, 1, 2}, {7, 0})}},
      {op::Scatter{3, false, op::Scatter::Combine::kAdd},
       {x, ints({2}, {7, 0}), random_.floats({1, 6, 6, 2})}},
      {op::Random{{4}}, {ints({2}, {7, 0})}},
      {op::ConvWeightGradient{square(3, 1), 8}, {x, x}},
  };
  Team team(1);
  WeightCache cache;
  for (const Case& each : cases) {
    const Graph graph = one_node(each.op, each.operands).graph;
    const auto kernel_of = [&](const Backend& backend) {
      return backend.compile(graph, graph.nodes.at(0), {cache, team})->name();
    };
    const Backend& cpu = cpu_backend(GetParam());
    if (has_decomposition(each.op)) {
      EXPECT_TRUE(cpu.takes_whole(graph, graph.nodes[0])) << to_text(graph);
    } else {
      EXPECT_NE(kernel_of(cpu), kernel_of(reference_backend())) << to_text(graph);
    }
  }
}

// A NaN reaches each result whose window covers it, through a clamp too, and no neighbour's.
TEST_P(Cpu, WindowsKeepNanInItsPlace) {
  const Tensor x = random_.floats({2, 9, 11, 19});
  for (int i = 0; i < 6; ++i) {
    store_float(DType::kF32, x.data(), random_.integer(0, x.count() - 1),
                std::numeric_limits<double>::quiet_NaN());
  }
  const Epilogue clamped{.activation = {UnaryFn::kClamp, 0, 6}};
  for (const Window& window : {square(1, 1), square(3, 1), square(3, 2)}) {
    const int64_t k = window.kernel[0];
    check(op::Conv{window, 1, clamped}, {x, {random_.floats({21, 19, k, k}), true}}, within(1e-5));
    check(op::Conv{window, 19, clamped}, {x, {random_.floats({19, 1, k, k}), true}}, within(1e-5));
    check(op::Pool{op::Pool::Kind::kMax, window}, {x}, identical);
  }
}

}  // namespace twite::test

#include <cmath>

#include "backends/cpu/cpu.h"
#include "backends/cpu_fixture.h"
#include "backends/windows.h"
#include "base/text.h"

namespace twite::test {
namespace {

// With a bias and a residual where the epilogue has them. The sums are near 1.
Case three_by_three(Random& random, const Window& window, const Dims& x, int64_t outputs,
                    const Epilogue& epilogue = {}) {
  const double size = 2 / std::sqrt(9 * static_cast<double>(x.back()));
  std::vector<Operand> operands{random.floats(x),
                                {random.floats({outputs, x.back(), 3, 3}, -size, size), true}};
  const Dims result = shape_of(op::Conv{window}, operands);
  if (epilogue.bias) operands.emplace_back(random.floats({outputs}), random.chance(0.5));
  if (epilogue.residual) operands.emplace_back(random.floats(result));
  return {op::Conv{window, 1, epilogue}, operands, within(1e-5)};
}

bool takes_winograd(const Backend& backend, const Case& each) {
  Team team(1);
  WeightCache cache;
  const Graph graph = one_node(each.op, each.operands).graph;
  return backend.compile(graph, graph.nodes.at(0), {cache, team})->name().starts_with("winograd");
}

}  // namespace

TEST_P(Cpu, WinogradAtAwkwardSizes) {
  const Unary relu{UnaryFn::kClamp, 0, kInfinity};
  const auto padded = [](const Shape& begin, const Shape& end) {
    return Window{{3, 3}, {1, 1}, {1, 1}, begin, end};
  };
  const Case cases[] = {
      three_by_three(random_, square(3, 1), {1, 15, 16, 16}, 16),
      three_by_three(random_, square(3, 1), {2, 11, 15, 31}, 13, {true, true, relu}),
      three_by_three(random_, square(3, 1), {1, 4, 59, 15}, 35, {true, false, {UnaryFn::kSilu}}),
      three_by_three(random_, padded({0, 0}, {0, 0}), {1, 16, 18, 29}, 17,
                     {false, true, {UnaryFn::kClamp, -0.25F, 0.5F}}),
      // Some patches are nothing but padding, and others have it on both sides.
      three_by_three(random_, padded({7, 1}, {0, 2}), {3, 16, 3, 16}, 23, {true}),
      three_by_three(random_, padded({0, 7}, {2, 8}), {1, 12, 7, 16}, 15),
      // So few patches that threads share the panels.
      three_by_three(random_, square(3, 1), {1, 8, 12, 32}, 67, {true, true, {UnaryFn::kTanh}}),
  };
  for (const Case& each : cases) {
    EXPECT_TRUE(takes_winograd(cpu_backend(GetParam()), each))
        << str(each.operands[0].tensor.shape());
    check(each);
  }
}

// The reference takes too long at these sizes, where a block has several tiles.
TEST_P(Cpu, WinogradAgreesWithTheDirectProduct) {
  const Case each = three_by_three(random_, square(3, 1), {1, 21, 26, 47}, 49, {true});
  const Adjusted direct(cpu_backend(GetParam()), {kWinogradOptimization});
  EXPECT_TRUE(takes_winograd(cpu_backend(GetParam()), each));
  EXPECT_FALSE(takes_winograd(direct, each));
  const Program program = one_node(each.op, each.operands);
  check(each.op, each.operands, each.agrees, interpret(program.graph, program.inputs, direct)[0]);
}

TEST_P(Cpu, WinogradKeepsNanAndInfinityInTheirWindows) {
  const Case each = three_by_three(random_, square(3, 1), {1, 15, 16, 31}, 32,
                                   {.activation = {UnaryFn::kClamp, 0, 6}});
  ASSERT_TRUE(takes_winograd(cpu_backend(GetParam()), each));
  const Tensor& x = each.operands[0].tensor;
  // Each place in a patch, and the first and last element of all.
  std::vector<int64_t> places{0, x.count() - 1};
  for (int64_t i = 0; i < 4; ++i) places.push_back(((3 * i + 2) * 16 + 5 * i) * 31 + 4 * i);
  const auto spoil = [&](double value) {
    for (const int64_t place : places) store_float(DType::kF32, x.data(), place, value);
  };
  spoil(kNan);
  const Tensor expected = run_op(each.op, each.operands);
  for (const double value : {kNan, double{kInfinity}, double{-kInfinity}}) {
    spoil(value);
    check(each.op, each.operands, each.agrees, expected);
  }
}

TEST_P(Cpu, WinogradLeavesWhatItWouldNotSpeedUp) {
  const Backend& cpu = cpu_backend(GetParam());
  EXPECT_FALSE(takes_winograd(cpu, three_by_three(random_, square(3, 1), {1, 2, 2, 32}, 32)));
  EXPECT_FALSE(takes_winograd(cpu, three_by_three(random_, square(3, 1), {1, 32, 32, 1}, 32)));
  EXPECT_FALSE(takes_winograd(cpu, three_by_three(random_, square(3, 2), {1, 32, 32, 16}, 16)));
  EXPECT_FALSE(takes_winograd(cpu, three_by_three(random_, square(3, 1), {1, 16, 16, 128}, 128)));
}

}  // namespace twite::test

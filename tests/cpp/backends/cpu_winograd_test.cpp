#include <cmath>

#include "backends/cpu/cpu.h"
#include "backends/cpu_fixture.h"
#include "backends/windows.h"
#include "base/text.h"

namespace twite::test {
namespace {

// With a bias and a residual where the epilogue has them. The sums are near 1.
Case layer_case(Random& random, const Window& window, const Dims& x, int64_t outputs,
                const Epilogue& epilogue = {}, int64_t groups = 1) {
  Dims weights{outputs, x.back() / groups};
  for (const int64_t side : window.kernel) weights.push_back(side);
  const double size = 2 / std::sqrt(static_cast<double>(element_count(weights, 1, weights.size())));
  std::vector<Operand> operands{random.floats(x), {random.floats(weights, -size, size), true}};
  const Dims result = shape_of(op::Conv{window, groups}, operands);
  if (epilogue.bias) operands.emplace_back(random.floats({outputs}), random.chance(0.5));
  if (epilogue.residual) operands.emplace_back(random.floats(result));
  return {op::Conv{window, groups, epilogue}, operands, within(1e-5)};
}

Window of_sides(int64_t rows, int64_t columns, int64_t dilation = 1) {
  const Shape pads{rows / 2 * dilation, columns / 2 * dilation};
  return {{rows, columns}, {1, 1}, {dilation, dilation}, pads, pads};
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
      layer_case(random_, square(3, 1), {1, 15, 16, 16}, 16),
      layer_case(random_, square(3, 1), {2, 11, 15, 31}, 13, {true, true, relu}),
      layer_case(random_, square(3, 1), {1, 4, 59, 15}, 35, {true, false, {UnaryFn::kSilu}}),
      layer_case(random_, padded({0, 0}, {0, 0}), {1, 16, 18, 29}, 17,
                 {false, true, {UnaryFn::kClamp, -0.25F, 0.5F}}),
      // Some patches are nothing but padding, and others have it on both sides.
      layer_case(random_, padded({7, 1}, {0, 2}), {3, 16, 3, 16}, 23, {true}),
      layer_case(random_, padded({0, 7}, {2, 8}), {1, 12, 7, 16}, 15),
      // So few patches that threads share the panels.
      layer_case(random_, square(3, 1), {1, 8, 12, 32}, 67, {true, true, {UnaryFn::kTanh}}),
  };
  for (const Case& each : cases) {
    EXPECT_TRUE(takes_winograd(cpu_backend(GetParam()), each))
        << str(each.operands[0].tensor.shape());
    check(each);
  }
}

TEST_P(Cpu, WinogradOfOtherWindowsAndGroups) {
  const Epilogue all{true, true, {UnaryFn::kSilu}};
  const Case cases[] = {
      layer_case(random_, of_sides(5, 5), {1, 11, 10, 15}, 16, all),
      layer_case(random_, of_sides(1, 3), {2, 2, 15, 47}, 47),
      layer_case(random_, of_sides(3, 1), {1, 19, 3, 48}, 45, all),
      layer_case(random_, of_sides(5, 1), {1, 15, 3, 31}, 32),
      layer_case(random_, of_sides(1, 7), {1, 3, 18, 30}, 33, all),
      layer_case(random_, {{7, 1}, {1, 1}, {1, 1}, {2, 1}, {4, 0}}, {1, 16, 2, 32}, 31),
      layer_case(random_, square(7, 1, 1), {2, 39, 16}, 32, all),
      layer_case(random_, of_sides(3, 3, 2), {1, 15, 14, 16}, 31, all),
      layer_case(random_, of_sides(3, 3, 3), {1, 12, 23, 16}, 16),
      layer_case(random_, square(3, 1), {1, 12, 11, 48}, 96, all, 3),
      // Narrow groups are joined, and some are left over.
      layer_case(random_, square(3, 1), {2, 12, 12, 44}, 44, all, 22),
      layer_case(random_, square(3, 1), {1, 16, 15, 56}, 56, {}, 7),
  };
  for (const Case& each : cases) {
    EXPECT_TRUE(takes_winograd(cpu_backend(GetParam()), each))
        << str(each.operands[1].tensor.shape());
    check(each);
  }
}

// As in training, whose way back is a transposed convolution. A pad may be negative there.
TEST_P(Cpu, WinogradTransposedAndWithWeightsThatChange) {
  const Window uneven{{3, 3}, {1, 1}, {1, 1}, {-1, 3}, {2, 0}};
  std::vector<Case> cases{layer_case(random_, square(3, 1), {2, 11, 15, 37}, 33, {true, true})};
  cases[0].operands[1].constant = false;
  for (const Window& window : {uneven, of_sides(3, 3, 2), of_sides(7, 1)}) {
    for (const bool constant : {false, true}) {
      const Dims weights{35, 31, window.kernel[0], window.kernel[1]};
      cases.push_back({op::ConvTranspose{window, 1, {true}},
                       {random_.floats({1, 15, 14, 35}),
                        {random_.floats(weights), constant},
                        random_.floats({31})},
                       within(1e-5)});
    }
  }
  for (const Case& each : cases) {
    EXPECT_TRUE(takes_winograd(cpu_backend(GetParam()), each))
        << str(each.operands[1].tensor.shape());
    check(each);
  }
}

// The reference takes too long at these sizes, where a block has several tiles, or the weights are
// so many that their terms are made on the way.
TEST_P(Cpu, WinogradAgreesWithTheDirectProduct) {
  const Adjusted direct(cpu_backend(GetParam()), {kWinogradOptimization, kPairsOptimization});
  for (const Case& each : {layer_case(random_, square(3, 1), {1, 21, 26, 47}, 49, {true}),
                           layer_case(random_, square(3, 1), {1, 33, 32, 69}, 65, {true, true}),
                           layer_case(random_, square(3, 1), {1, 8, 7, 99}, 113),
                           layer_case(random_, square(3, 1), {1, 8, 8, 134}, 100, {true}, 2),
                           layer_case(random_, of_sides(5, 5), {1, 8, 8, 50}, 65),
                           layer_case(random_, of_sides(7, 1), {1, 12, 2, 210}, 200)}) {
    EXPECT_TRUE(takes_winograd(cpu_backend(GetParam()), each));
    EXPECT_FALSE(takes_winograd(direct, each));
    const Program program = one_node(each.op, each.operands);
    check(each.op, each.operands, each.agrees, interpret(program.graph, program.inputs, direct)[0]);
  }
}

TEST_P(Cpu, WinogradKeepsNanAndInfinityInTheirWindows) {
  for (const Window& window : {square(3, 1), of_sides(5, 5), of_sides(7, 1), of_sides(3, 3, 2)}) {
    const Case each =
        layer_case(random_, window, {1, 15, 16, 31}, 32, {.activation = {UnaryFn::kClamp, 0, 6}});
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
}

TEST_P(Cpu, WinogradLeavesWhatItWouldNotSpeedUp) {
  const Backend& cpu = cpu_backend(GetParam());
  EXPECT_FALSE(takes_winograd(cpu, layer_case(random_, square(3, 1), {1, 2, 2, 32}, 32)));
  EXPECT_FALSE(takes_winograd(cpu, layer_case(random_, square(3, 1), {1, 32, 32, 1}, 32)));
  EXPECT_FALSE(takes_winograd(cpu, layer_case(random_, square(3, 2), {1, 32, 32, 16}, 16)));
  EXPECT_FALSE(takes_winograd(cpu, layer_case(random_, of_sides(3, 5), {1, 16, 16, 32}, 32)));
}

}  // namespace twite::test

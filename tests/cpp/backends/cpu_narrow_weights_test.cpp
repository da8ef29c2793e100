// Products of floats and quantized weights, against their decomposition on the reference backend.
#include <cmath>

#include "backends/cpu/cpu.h"
#include "backends/cpu_fixture.h"
#include "base/checked.h"

namespace twite::test {
namespace {

struct NarrowCase {
  DType dtype = DType::kU4;
  int64_t rows = 1;
  int64_t depth = 64;
  int64_t columns = 5;
  int64_t block = 32;  // Along the depth.
  bool by_column = true;
  bool transposed = false;
  bool shared_zero = false;
  Epilogue epilogue;
};

class NarrowOperators : public CpuInteger {
 protected:
  Tensor integers(DType dtype, const Dims& shape) {
    const double count = std::ldexp(1, dtype_bits(dtype));
    const double least = is_signed(dtype) ? -count / 2 : 0;
    return random_.tensor(dtype, shape, least, least + count - 1);
  }

  Case make(const NarrowCase& spec) {
    const auto oriented = [&](int64_t depth, int64_t columns) {
      return spec.transposed ? Dims{columns, depth} : Dims{depth, columns};
    };
    const Dims entries =
        oriented(ceil_div(spec.depth, spec.block), spec.by_column ? spec.columns : 1);
    op::Quantized op{op::MatMul{.transpose_b = spec.transposed, .epilogue = spec.epilogue},
                     {std::nullopt, op::Dequantize{spec.transposed ? 1 : 0, spec.block}}};
    std::vector<Operand> operands{random_.floats({1, spec.rows, spec.depth}),
                                  {integers(spec.dtype, oriented(spec.depth, spec.columns)), true}};
    if (spec.epilogue.bias) operands.emplace_back(random_.floats({spec.columns}), true);
    if (spec.epilogue.residual) operands.emplace_back(random_.floats({1, spec.rows, spec.columns}));
    op.operands.resize(operands.size());
    const double step = std::ldexp(1, -dtype_bits(spec.dtype));
    operands.emplace_back(random_.floats(entries, -step, step), true);
    operands.emplace_back(spec.shared_zero ? random_.tensor(spec.dtype, entries, 3, 3)
                                           : integers(spec.dtype, entries),
                          true);
    return {op, operands, within(1e-5)};
  }

  // The name of the kernel, and the size of the weights that it holds.
  static std::pair<std::string, uint64_t> compiled(const Case& each) {
    const Graph graph = one_node(each.op, each.operands).graph;
    WeightCache weights;
    Team team(1);
    const auto kernel = cpu_backend(GetParam()).compile(graph, graph.nodes[0], {weights, team});
    EXPECT_EQ(kernel->arithmetic(), DType::kF32);
    for (size_t operand = 1; operand < 4; ++operand) EXPECT_TRUE(kernel->holds(operand));
    return {kernel->name(), weights.bytes()};
  }
};

INSTANTIATE_TEST_SUITE_P(, NarrowOperators, testing::ValuesIn(and_vulkan(built_isas())),
                         testing::PrintToStringParamName());

TEST_P(NarrowOperators, MatMulTakesEveryFormOfWeights) {
  for (int i = 0; i < 80; ++i) {
    const int64_t depth = awkward(140);
    const auto activation = random_.pick<Unary>({{}, {UnaryFn::kClamp, -1, 2}, {UnaryFn::kTanh}});
    check(make({.dtype = random_.pick({DType::kU4, DType::kI4, DType::kU8, DType::kI8}),
                .rows = random_.pick<int64_t>({1, 1, 2, 3, 9, 13}),
                .depth = depth,
                .columns = awkward(70),
                .block = random_.pick<int64_t>({1, 4, 7, 16, 32, 40, 128, depth}),
                .by_column = random_.chance(0.8),
                .transposed = random_.chance(0.5),
                .shared_zero = random_.chance(0.4),
                .epilogue = {random_.chance(0.5), random_.chance(0.5), activation}}));
  }
}

TEST_P(NarrowOperators, LargeMatricesAreCutUp) {
  const Epilogue all{true, true, {UnaryFn::kClamp, -5, 5}};
  check(make({.rows = 9, .depth = 1301, .block = 600, .transposed = true, .epilogue = all}));
  check(make({.dtype = DType::kI8, .depth = 1301, .block = 1301, .epilogue = all}));
  check(make({.rows = 260, .depth = 16, .epilogue = all}));
  for (const bool transposed : {false, true}) {
    check(make({.depth = 255, .columns = 531, .block = 255, .transposed = transposed}));
  }
}

TEST_P(NarrowOperators, ScalesMayBeSharedByBlocksOfColumns) {
  Case each = make({.columns = 7});
  std::get<op::Quantized>(each.op).operands[1] = op::Dequantize{1, 3};
  each.operands[2].tensor = random_.floats({1, 3});
  each.operands[3].tensor = integers(DType::kU4, {1, 3});
  check(each);
}

// The largest weights meet digits of -128 and of 127, and the sum is known exactly.
TEST_P(NarrowOperators, SumsDoNotOverflow) {
  for (const DType dtype : {DType::kU4, DType::kU8}) {
    for (const double x : {-0x3F8080, 0x3F7F7F, 0x3FFFFF}) {
      const double weight = dtype == DType::kU4 ? 15 : 255;
      Case each = make({.dtype = dtype, .depth = 512, .columns = 1, .block = 512});
      each.operands = {random_.floats({1, 512}, x, x),
                       {random_.tensor(dtype, {512, 1}, weight, weight), true},
                       {floats({1, 1}, {1}), true},
                       {ints({1, 1}, {0}, dtype), true}};
      check(each.op, each.operands, within(2e-6), floats({1, 1}, {512 * x * weight}));
    }
  }
}

// Activations of 16 bits would be off by ten times as much.
TEST_P(NarrowOperators, ARowKeepsItsPrecisionAtAnyMagnitude) {
  for (const double magnitude : {1e-20, 1.0, 1e30}) {
    Case each = make({.columns = 64});
    each.operands[0].tensor = random_.floats({1, 1, 64}, -magnitude, magnitude);
    each.agrees = within(1e-6);
    check(each);
  }
}

TEST_P(NarrowOperators, ANanSpoilsOnlyItsOwnRow) {
  Case each = make({.rows = 2});
  each.operands[0].tensor.as<float>()[40] = std::nanf("");
  check(each);
}

TEST_P(NarrowOperators, MatMulWeightsStayNarrow) {
  if (!GetParam().tier) GTEST_SKIP() << "it is about the cpu backend's packing";
  constexpr uint64_t kWeights = uint64_t{256} * 64;
  const auto [name, bytes] = compiled(make({.depth = 256, .columns = 64, .shared_zero = true}));
  EXPECT_TRUE(name.starts_with("matmul uint4 weights ")) << name;
  EXPECT_EQ(bytes, kWeights / 2 + kWeights / 32 * sizeof(float));
  const std::string other = compiled(make({.block = 1})).first;
  EXPECT_TRUE(other.ends_with(", weights as float32")) << other;
}

TEST_P(NarrowOperators, ConvolutionsTakeQuantizedWeightsAndBias) {
  const Window window{{3}, {2}, {1}, {1}, {1}};
  const Epilogue all{true, false, {UnaryFn::kClamp, 0, 6}};
  const auto check_with = [&](const auto& inner, DType dtype, const Dims& weights) {
    check(op::Quantized{inner, {std::nullopt, op::Dequantize{}, op::Dequantize{}}},
          {random_.floats({2, 9, 5}),
           {integers(dtype, weights), true},
           {random_.tensor(DType::kI32, {5}, -999, 999), true},
           {random_.floats({5, 1, 1}, 0.01, 0.1), true},
           {integers(dtype, {5, 1, 1}), true},
           {floats({1}, {0.001}), true},
           {ints({1}, {0}, DType::kI32), true}},
          within(1e-5));
  };
  check_with(op::Conv{window, 1, all}, DType::kI4, {5, 5, 3});
  check_with(op::Conv{window, 5, all}, DType::kI8, {5, 1, 3});
  check_with(op::ConvTranspose{window, 1, all}, DType::kU8, {5, 5, 3});
}

}  // namespace
}  // namespace twite::test

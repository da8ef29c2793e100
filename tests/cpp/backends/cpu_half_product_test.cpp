// Products in bfloat16 on x86-64 and in float16 on arm64, against the reference in float32.
#include <cmath>

#include "backends/cpu/cpu.h"
#include "backends/cpu/half_product/half_product.h"
#include "backends/cpu/half_product/kernels.h"
#include "backends/cpu_fixture.h"
#include "backends/windows.h"
#include "base/text.h"

namespace twite::test {
namespace {

#if defined(__x86_64__)
constexpr Isa kHalfIsa[] = {Isa::kAvx512Vnni};
#else
constexpr Isa kHalfIsa[] = {Isa::kDotProd};
#endif

// A product, with x and then its constant weights.
struct HalfCase {
  Op op;
  Dims x;
  Dims weights;
};

class CpuHalf : public Cpu {
 protected:
  void SetUp() override {
    if (precision_ == Precision::kF32) GTEST_SKIP() << "this processor has no 16-bit arithmetic";
  }

  std::optional<DType> arithmetic(const Backend& cpu, const Op& op,
                                  const std::vector<Operand>& operands) const {
    Team team(1);
    WeightCache cache;
    const Graph graph = one_node(op, operands).graph;
    return cpu.compile(graph, graph.nodes.at(0), {cache, team})->arithmetic();
  }

  // In 16 bits, and the same on any number of threads.
  Tensor run(const Op& op, const std::vector<Operand>& operands) const {
    const Adjusted cpu = half();
    EXPECT_EQ(arithmetic(cpu, op, operands), dtype_);
    const Program program = one_node(op, operands);
    const Tensor alone = interpret(program.graph, program.inputs, cpu)[0];
    for (const int threads : {2, 5}) {
      EXPECT_TRUE(identical(interpret(program.graph, program.inputs, cpu, threads)[0], alone))
          << threads << " threads do not give what one does";
    }
    return alone;
  }

  Adjusted half() const { return {backend(), {kWinogradOptimization}, precision_}; }

  // Both formats hold these, and every sum of 64 of their products. So results are exact, and one
  // term that is lost or misplaced shows.
  Tensor small_integers(const Dims& shape) {
    return floats(shape, random_.tensor(DType::kI8, shape, -4, 4).to_floats());
  }

  void check_exactly(HalfCase each, const Epilogue& epilogue = {}) {
    std::vector<Operand> operands{small_integers(each.x), {small_integers(each.weights), true}};
    const Dims result = shape_of(each.op, operands);
    if (epilogue.bias) operands.emplace_back(small_integers({result.back()}), random_.chance(0.5));
    if (epilogue.residual) operands.emplace_back(small_integers(result));
    auto* conv = std::get_if<op::Conv>(&each.op);
    (conv ? conv->epilogue : std::get<op::MatMul>(each.op).epilogue) = epilogue;
    SCOPED_TRACE(to_text(one_node(each.op, operands).graph));
    const bool exact =
        epilogue.activation.is_identity() || epilogue.activation.fn == UnaryFn::kClamp;
    EXPECT_TRUE(near(run(each.op, operands), run_op(each.op, operands), exact ? 0 : 1e-6));
  }

  Epilogue any_epilogue() {
    return {
        random_.chance(0.5), random_.chance(0.5),
        random_.pick<Unary>(
            {{}, {UnaryFn::kClamp, 0, kInfinity}, {UnaryFn::kClamp, -20, 30}, {UnaryFn::kSilu}})};
  }

  static HalfCase matmul(int64_t rows, int64_t depth, int64_t columns, bool turned = false) {
    return {op::MatMul{.transpose_b = turned},
            {rows, depth},
            turned ? Dims{columns, depth} : Dims{depth, columns}};
  }

  static HalfCase conv(const Window& window, Dims image, int64_t inputs, int64_t outputs,
                       int64_t groups = 1) {
    image.push_back(groups * inputs);
    Dims weights{groups * outputs, inputs};
    for (const int64_t side : window.kernel) weights.push_back(side);
    return {op::Conv{window, groups}, image, weights};
  }

  const Precision precision_ = cpu::half_precision(GetParam());
  const DType dtype_ = precision_ == Precision::kF16 ? DType::kF16 : DType::kBF16;
};

INSTANTIATE_TEST_SUITE_P(, CpuHalf, testing::ValuesIn(cpu_only(kHalfIsa)),
                         testing::PrintToStringParamName());

TEST_P(CpuHalf, EveryTile) {
  for (int64_t rows = 1; rows <= cpu::kMaxHalfPixels + 1; ++rows) {
    for (const int64_t columns : {16, 24, 32, 48, 64}) {
      check_exactly(matmul(rows, 32 + 3 * rows, columns, rows % 2 == 0), any_epilogue());
    }
  }
}

TEST_P(CpuHalf, MatMulAtAwkwardSizes) {
  for (int i = 0; i < 24; ++i) {
    check_exactly(matmul(awkward(30), 31 + awkward(130), 15 + awkward(130), i % 2 == 0),
                  any_epilogue());
  }
  // Several chunks, pieces and blocks, and work enough for threads to share rows or columns.
  for (const bool turned : {false, true}) {
    check_exactly(matmul(1, 1091, 147, turned), {true, true, {UnaryFn::kClamp, 0, 99}});
    check_exactly(matmul(7, 513, 37, turned), {true, true, {UnaryFn::kSilu}});
    check_exactly(matmul(2, 45, 2101, turned), {true, false, {UnaryFn::kSilu}});
  }
  check_exactly(matmul(701, 33, 49), {true, true, {UnaryFn::kSilu}});
  check_exactly({op::MatMul{}, {2, 3, 5, 40}, {40, 17}}, {true});
}

TEST_P(CpuHalf, ConvolutionAtAwkwardSizes) {
  for (int i = 0; i < 18; ++i) {
    const Window window = any_window(random_, 1 + i % 3);
    const int64_t least = element_count(window.kernel) == 1 ? 31 : 15;
    check_exactly(conv(window, image_for(random_, window, 2), least + awkward(20), 15 + awkward(20),
                       i % 4 == 0 ? 2 : 1),
                  any_epilogue());
  }
  check_exactly(conv(square(1, 1), {2, 9, 7}, 35, 70), {true, true});
  check_exactly(conv(square(1, 2), {1, 9, 7}, 64, 19, 3), {true, true, {UnaryFn::kSilu}});
  // A chunk ends inside a tap.
  check_exactly(conv(square(3, 1), {1, 5, 4}, 71, 33), {true, true, {UnaryFn::kClamp, -9, 9}});
  check_exactly(conv(square(3, 2), {1, 37, 31}, 17, 16), {true});
}

// Each factor is off by a share u at most, and so is a float16 sum after each of its additions.
TEST_P(CpuHalf, ErrorIsWithinWhatRoundingExplains) {
  const double u = dtype_ == DType::kF16 ? 0x1p-11 : 0x1p-8;
  const double roundings = 2 + (dtype_ == DType::kF16 ? cpu::kHalfRun : 0);
  const auto magnitudes = [](const Tensor& tensor) {
    std::vector<double> values = tensor.to_floats();
    for (double& value : values) value = std::abs(value);
    return floats(tensor.shape(), values);
  };
  // With terms of one sign, a float16 sum over all of the depth would stop growing.
  for (const double low : {-1.0, 0.0}) {
    for (const HalfCase& each : {matmul(3, 20'001, 17), conv(square(3, 1), {1, 4, 5}, 19, 21)}) {
      const Tensor x = random_.floats(each.x, low, 1);
      const Tensor w = random_.floats(each.weights, low, 1);
      const std::vector<double> actual = run(each.op, {x, {w, true}}).to_floats();
      const std::vector<double> expected = run_op(each.op, {x, w}).to_floats();
      const std::vector<double> sizes = run_op(each.op, {magnitudes(x), magnitudes(w)}).to_floats();
      const auto depth =
          static_cast<double>(w.count()) / static_cast<double>(shape_of(each.op, {x, w}).back());
      const double share = std::pow(1 + u, roundings) * std::pow(1 + 0x1p-24, depth) - 1;
      for (size_t i = 0; i < actual.size(); ++i) {
        ASSERT_NEAR(actual[i], expected[i], share * sizes[i]) << "element " << i;
      }
    }
  }
}

TEST_P(CpuHalf, BothFactorsAreRoundedToTheNearest) {
  constexpr int64_t kSide = 45;
  std::vector<double> ones(kSide * kSide);
  for (size_t i = 0; i < ones.size(); i += kSide + 1) ones[i] = 1;
  const Tensor identity = floats({kSide, kSide}, ones);
  const Tensor any = random_.floats({kSide, kSide}, -9, 9);
  const Tensor rounded =
      floats(any.shape(), floats(any.shape(), any.to_floats(), dtype_).to_floats());
  EXPECT_TRUE(identical(run(op::MatMul{}, {any, {identity, true}}), rounded));
  EXPECT_TRUE(identical(run(op::MatMul{}, {identity, {any, true}}), rounded));
}

TEST_P(CpuHalf, OverflowIsNeverHidden) {
  const op::MatMul op{.epilogue = {.activation = {UnaryFn::kClamp, -1e9F, 1e9F}}};
  std::vector<double> x(size_t{4} * 32, 1);
  x[32] = 0x1p17;                   // Beyond float16.
  std::fill_n(&x[64], 32, 0x1p12);  // Each within it, but not their sum.
  x[96] = kNan;
  for (const int64_t columns : {16, 19}) {
    const Tensor w =
        floats({32, columns}, std::vector<double>(32 * static_cast<size_t>(columns), 1));
    const bool narrow = dtype_ == DType::kF16;
    std::vector<double> expected;
    for (const double row : {32.0, narrow ? kNan : 0x1p17 + 31, narrow ? kNan : 0x1p17, kNan}) {
      expected.insert(expected.end(), static_cast<size_t>(columns), row);
    }
    EXPECT_TRUE(
        identical(run(op, {floats({4, 32}, x), {w, true}}), floats({4, columns}, expected)));
  }
}

TEST_P(CpuHalf, WeightsBeyondFloat16StayInFloat32) {
  const auto with_weights = [&](double largest, double last) {
    const Tensor w = random_.floats({70, 16}, -largest, largest);
    store_float(DType::kF32, w.data(), w.count() - 1, last);
    return arithmetic(half(), op::MatMul{}, {random_.floats({2, 70}), {w, true}});
  };
  const auto expected = dtype_ == DType::kF16 ? std::nullopt : std::optional(dtype_);
  EXPECT_EQ(with_weights(1, 65504), dtype_);
  EXPECT_EQ(with_weights(1, -70000), expected);
  EXPECT_EQ(with_weights(1, kNan), expected);
  EXPECT_EQ(with_weights(1e-6, 0), expected);
}

TEST_P(CpuHalf, OtherLayersKeepFloat32) {
  const auto narrows = [&](const Backend& cpu, const HalfCase& each, bool constant = true) {
    return arithmetic(cpu, each.op,
                      {random_.floats(each.x), {random_.floats(each.weights), constant}}) == dtype_;
  };
  EXPECT_FALSE(narrows(half(), conv(square(7, 2), {1, 9, 9}, 3, 32)));
  EXPECT_FALSE(narrows(half(), conv(square(3, 1), {1, 9, 9}, 1, 1, 32)));
  EXPECT_FALSE(narrows(half(), matmul(4, 64, 64), false));
  EXPECT_FALSE(narrows(half(), {op::MatMul{}, {2, 4, 64}, {2, 64, 64}}));
  const HalfCase wide = conv(square(3, 1), {1, 32, 32}, 32, 32);
  EXPECT_TRUE(narrows(half(), wide));
  EXPECT_FALSE(narrows(Adjusted(backend(), {}, precision_), wide));

  // Nothing narrows unless this very format is accepted, within a tier that has it.
  const Precision other = dtype_ == DType::kF16 ? Precision::kBF16 : Precision::kF16;
  EXPECT_FALSE(narrows(backend(), matmul(4, 64, 64)));
  EXPECT_FALSE(narrows(Adjusted(backend(), {}, other), matmul(4, 64, 64)));
  EXPECT_FALSE(narrows(Adjusted(backend().baseline(), {}, precision_), matmul(4, 64, 64)));
}

}  // namespace
}  // namespace twite::test

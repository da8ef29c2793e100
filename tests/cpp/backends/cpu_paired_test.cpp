// The paired product, on any core with AVX-512, whether or not it is faster there.
#include <cmath>

#include "backends/cpu/cpu.h"
#include "backends/cpu/paired/paired.h"
#include "backends/cpu_fixture.h"
#include "backends/windows.h"

namespace twite::test {
namespace {

class InPairs final : public Backend {
 public:
  const char* name() const override { return "cpu"; }
  bool takes_whole(const Graph& /*graph*/, const Node& /*node*/) const override { return false; }
  std::unique_ptr<Kernel> compile(const Graph& graph, const Node& node,
                                  const CompileContext& context) const override {
    return cpu::compile_paired(
        {graph, node, context, cpu::kernels_of(Isa::kAvx512), "avx512", Isa::kAvx512});
  }
};

class Paired : public testing::Test {
 protected:
  void SetUp() override {
    if (!isa_supported(Isa::kAvx512)) GTEST_SKIP() << "this processor cannot run the avx512 tier";
  }

  bool takes(const Op& op, const std::vector<Operand>& operands) const {
    Team team(1);
    WeightCache cache;
    const Graph graph = one_node(op, operands).graph;
    return pairs_.compile(graph, graph.nodes.at(0), {cache, team}) != nullptr;
  }

  // The same on any number of threads.
  Tensor result(const Op& op, const std::vector<Operand>& operands) const {
    if (!takes(op, operands)) throw std::logic_error("the product does not go in pairs");
    const Program program = one_node(op, operands);
    Tensor alone = interpret(program.graph, program.inputs, pairs_)[0];
    for (const int threads : {2, 3}) {
      EXPECT_TRUE(identical(interpret(program.graph, program.inputs, pairs_, threads)[0], alone));
    }
    return alone;
  }

  void agrees(const Op& op, const std::vector<Operand>& operands) const {
    EXPECT_TRUE(near(result(op, operands), run_op(op, operands), 4e-6))
        << str(operands[0].tensor.shape(), " by ", operands[1].tensor.shape());
  }

  Random random_{5};

 private:
  InPairs pairs_;
};

// Calls change(row, column, element) for a matrix.
void change_each(const Tensor& matrix,
                 const std::function<void(int64_t, int64_t, float&)>& change) {
  const int64_t columns = matrix.shape().back();
  for (int64_t i = 0; i < matrix.count(); ++i)
    change(i / columns, i % columns, matrix.as<float>()[i]);
}

}  // namespace

TEST_F(Paired, MatMulAtAwkwardSizes) {
  // Every remainder of a depth by 3, before, at and after the end of a line; and two chunks.
  int64_t rows = 6;
  for (const int64_t depth : {141, 142, 143, 144, 145, 146, 147, 1031}) {
    const int64_t columns = random_.integer(200, 260);
    const op::MatMul op{
        false,
        depth % 2 == 0,
        {true, true, random_.pick<Unary>({{UnaryFn::kClamp, -2, 9}, {UnaryFn::kSilu}})}};
    const Dims weights = op.transpose_b ? Dims{columns, depth} : Dims{depth, columns};
    agrees(op, {random_.floats({rows, depth}),
                {random_.floats(weights), true},
                random_.floats({columns}),
                random_.floats({rows, columns})});
    rows = rows * 5 % 37 + 6;
  }
}

TEST_F(Paired, Convolutions) {
  const auto check = [&](const Window& window, const Dims& x, int64_t outputs) {
    const Dims weights{outputs, x.back(), window.kernel[0], window.kernel[1]};
    agrees(op::Conv{window, 1, {true}},
           {random_.floats(x, 0, 1), {random_.floats(weights), true}, random_.floats({outputs})});
  };
  check(square(1, 1), {1, 17, 9, 130}, 221);
  check(square(1, 2), {2, 5, 6, 128}, 208);
  check(square(3, 2), {1, 7, 6, 133}, 170);
  check(square(7, 2), {1, 9, 11, 3}, 300);
}

// Unscaled, the additions would lose the smaller of each input and its weight.
TEST_F(Paired, EachResultKeepsItsDigitsWhateverTheScales) {
  const Tensor x = random_.floats({9, 150});
  const Tensor weights = random_.floats({150, 160});
  const Tensor plain = run_op(op::MatMul{}, {x, weights});
  const auto of_row = [](int64_t row) { return std::ldexp(1.0F, static_cast<int>(row - 4) * 18); };
  const auto of_step = [](int64_t k) {
    return std::ldexp(1.0F, static_cast<int>(k * 7 % 31) - 15);
  };
  const auto of_column = [](int64_t c) { return std::ldexp(1.0F, static_cast<int>(c % 21) - 10); };
  change_each(x, [&](int64_t row, int64_t k, float& e) { e *= of_row(row) * of_step(k); });
  change_each(weights, [&](int64_t k, int64_t c, float& e) { e *= of_column(c) / of_step(k); });
  const Tensor scaled = result(op::MatMul{}, {x, {weights, true}});
  change_each(scaled, [&](int64_t row, int64_t c, float& e) { e /= of_row(row) * of_column(c); });
  EXPECT_TRUE(near(scaled, plain, 4e-6));
}

TEST_F(Paired, ZerosStayExactAndNanStaysInItsRow) {
  const Tensor x = random_.floats({8, 150});
  const Tensor weights = random_.floats({150, 160});
  change_each(weights, [](int64_t k, int64_t c, float& e) { e = k == 7 || c == 33 ? 0 : e; });
  change_each(x, [](int64_t row, int64_t k, float& e) {
    if (row == 1) e = 0;
    if (row == 2 && k == 7) e = 1e30F;
    if (row == 3 && k == 149) e = kInfinity;
    if (row == 5 && k == 7) e = static_cast<float>(kNan);
  });
  const Tensor expected = run_op(op::MatMul{}, {x, weights});
  change_each(result(op::MatMul{}, {x, {weights, true}}), [&](int64_t row, int64_t c, float e) {
    if (row == 3 || row == 5) {
      EXPECT_TRUE(std::isnan(e));
    } else {
      EXPECT_NEAR(e, expected.as<float>()[row * 160 + c], row == 1 || c == 33 ? 0 : 3e-5);
    }
  });
}

TEST_F(Paired, LeavesSparseWeightsAndWhatItWouldNotSpeedUp) {
  const auto takes_changed = [&](const std::function<void(int64_t, int64_t, float&)>& change) {
    const Tensor weights = random_.floats({150, 160});
    change_each(weights, change);
    return takes(op::MatMul{}, {random_.floats({8, 150}), {weights, true}});
  };
  EXPECT_TRUE(takes_changed([](int64_t, int64_t, float&) {}));
  // A bank of filters, a single column that picks one input, and weights that are not finite.
  EXPECT_FALSE(takes_changed([](int64_t k, int64_t c, float& e) {
    e = std::exp(-0.01F * static_cast<float>((k - c) * (k - c)));
  }));
  EXPECT_FALSE(
      takes_changed([](int64_t k, int64_t c, float& e) { e = c != 159 || k == 3 ? e : 0; }));
  EXPECT_FALSE(
      takes_changed([](int64_t k, int64_t c, float& e) { e = k + c == 0 ? kInfinity : e; }));
  // An input that half of the results ignore, large weights that would meet, and whole numbers.
  EXPECT_FALSE(takes_changed([](int64_t k, int64_t c, float& e) { e = k == 0 && c < 80 ? 0 : e; }));
  EXPECT_FALSE(takes_changed([](int64_t k, int64_t c, float& e) { e = k / 3 == c % 50 ? 90 : e; }));
  EXPECT_FALSE(takes_changed([](int64_t, int64_t, float& e) { e = e < 0 ? -1 : 1; }));
  EXPECT_FALSE(takes(op::MatMul{}, {random_.floats({1, 150}), {random_.floats({150, 160}), true}}));
  EXPECT_FALSE(takes(op::MatMul{}, {random_.floats({8, 150}), {random_.floats({150, 16}), true}}));
  EXPECT_FALSE(takes(op::MatMul{}, {random_.floats({8, 150}), random_.floats({150, 160})}));
}

}  // namespace twite::test

// Random graphs as a quantizer leaves them: with quantized weights, and most results rounded.
#include <cmath>

#include "passes/pass_fixture.h"
#include "passes/random_graph.h"
#include "passes/rewriter.h"

namespace twite::test {
namespace {

constexpr double kCoarsestStep = 0.04;

Value rounded_by(Value x, const Tensor& scale, const Tensor& zero_point) {
  Builder& builder = x.builder();
  std::array operands{x, make::constant(builder, scale), make::constant(builder, zero_point)};
  operands[0] = builder.add(op::Quantize{}, operands);
  return builder.add(op::Dequantize{}, operands);
}

Graph with_quantization(const Graph& graph, Random& random) {
  const auto rule = [&](Rewriter& rewriter, const Node& node, Operands given) {
    std::vector<Value> operands(given.begin(), given.end());
    if (epilogue_of(node.op) != nullptr && constant_of(operands[1])) {
      Dims entries = Dims::filled(operands[1].rank(), 1);
      const int64_t axis = random.integer(0, entries.size() - 1);
      if (random.chance(0.7)) entries[axis] = operands[1].size(axis).evaluate({});
      const Tensor scale = random.floats(entries, 0.01, 0.02);
      operands[1] = rounded_by(operands[1], scale, random.tensor(DType::kI8, entries, -3, 3));
    }
    const Value y = rewriter.builder().add(node.op, operands);
    const bool is_exponent = !operands.empty() && scalar_of(operands[0]);  // Which must stay whole.
    if (y.dtype() != DType::kF32 || is_exponent || random.chance(0.3)) return y;
    // Grids are few, so that neighbours often share one. No scale is a simple share of another,
    // which would make ties common.
    const Dims ones = Dims::filled(y.rank(), 1);
    const bool is_signed = random.chance(0.7);
    return rounded_by(y, floats(ones, {is_signed ? 0.0313 : 0.0397}),
                      ints(ones, {is_signed ? -9 : 131}, is_signed ? DType::kI8 : DType::kU8));
  };
  return rewrite(graph, rule, {.evaluator = evaluate_node});
}

TEST(PassQuantizedGraphs, AgreeWithTheOriginals) {
  int raised = 0;
  for (int seed = 0; seed < 100 && !HasFailure(); ++seed) {
    Random random(static_cast<uint64_t>(seed));
    const Graph original =
        with_quantization(random_graph(random, 1 + seed % 5, seed % 2 == 1), random);
    const Graph result = optimized(original);
    SCOPED_TRACE(str("seed ", seed, ":\n", to_text(original), "became\n", to_text(result)));
    for (const Node& node : result.nodes) raised += node.as<op::Quantized>() != nullptr ? 1 : 0;

    const std::vector<Tensor> inputs = any_inputs(random, original, random.shape(3, 1, 5));
    const std::vector<Tensor> expected = interpret(original, inputs);
    const std::vector<Tensor> actual = interpret(in_floats(result), inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_EQ(actual[i].shape(), expected[i].shape());
      // A sum in another order may round the other way, so a few elements can be a step off.
      const std::vector<double> ours = actual[i].to_floats();
      const std::vector<double> theirs = expected[i].to_floats();
      double distance = 0;
      for (size_t j = 0; j < ours.size(); ++j) distance += std::abs(ours[j] - theirs[j]);
      EXPECT_LE(distance, kCoarsestStep / 20 * static_cast<double>(ours.size())) << "output " << i;
    }
  }
  EXPECT_GT(raised, 200);
}

}  // namespace
}  // namespace twite::test

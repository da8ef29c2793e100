#include "passes/random_graph.h"

#include "autodiff/gradient_fixture.h"
#include "backends/cpu/cpu.h"
#include "passes/pass_fixture.h"
#include "passes/rewriter.h"

namespace twite::test {
namespace {

// The graph with its constant weights as inputs, and one uneven sum of its outputs as the only one.
Graph for_training(Graph graph, std::vector<Tensor>& inputs) {
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    ValueInfo& info = graph.values[id];
    if (!info.constant || info.type.dtype != DType::kF32 || info.constant->count() == 1) continue;
    inputs.push_back(std::exchange(info.constant, nullptr)->load());
    graph.inputs.push_back({str('w', id), id});
  }
  Builder builder(evaluate_node);
  Value loss;
  for (const Value y : rewrite_into(builder, graph, [](auto&&...) { return Value(); }, {})) {
    const Value sum =
        make::reduce(make::map(y + 0.5, UnaryFn::kSin), Reduction::kSum, {0, 1, 2, 3});
    loss = loss ? loss + sum : sum;
  }
  builder.add_output("loss", loss);
  return builder.finish();
}

TEST(RandomGraphs, HaveTheSameGradientsWithPassesOnCpuAsWithoutOnReference) {
  for (int seed = 0; seed < 60 && !HasFailure(); ++seed) {
    Random random(static_cast<uint64_t>(seed));
    const Graph original = random_graph(random, 2 + seed % 7, seed % 2 == 1);
    std::vector<Tensor> inputs = any_inputs(random, original, random.shape(3, 1, 5));
    const Graph graph = for_training(original, inputs);
    Graph plain;
    try {
      plain = with_gradients(graph);
    } catch (const MissingFacts&) {
      continue;  // A resize of a symbolic size.
    }
    const Graph result = optimized(
        with_gradients(optimize(graph, {.evaluator = evaluate_node, .before_gradients = true})));
    SCOPED_TRACE(str("seed ", seed, ":\n", to_text(graph), "became\n", to_text(result)));
    const std::vector<Tensor> expected = interpret(plain, inputs);
    const std::vector<Tensor> actual = interpret(result, inputs, cpu_backend(default_isa()));
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(near_each(actual[i], expected[i], 1e-4, 1e-4)) << "output " << i;
    }
  }
}

}  // namespace
}  // namespace twite::test

#include "passes/random_graph.h"

#include <cstdlib>

#include "backends/cpu/cpu.h"
#include "passes/pass_fixture.h"

namespace twite::test {
namespace {

// Values are near 1, and pass through a few dozen roundings.
constexpr double kTolerance = 2e-5;

// Set TWITE_RANDOM_GRAPHS for a longer search.
int graph_count() {
  const char* wanted = std::getenv("TWITE_RANDOM_GRAPHS");
  return wanted != nullptr ? std::stoi(wanted) : 60;
}

int count_products(const Graph& graph) {
  int count = 0;
  for (const Node& node : graph.nodes) count += epilogue_of(node.op) != nullptr ? 1 : 0;
  return count;
}

// The parameter is the pass that is off, or "none".
class PassOff : public testing::TestWithParam<std::string> {};

std::vector<std::string> choices() {
  std::vector<std::string> names = optimization_names();
  names.emplace_back("none");
  return names;
}

INSTANTIATE_TEST_SUITE_P(, PassOff, testing::ValuesIn(choices()),
                         [](const auto& each) { return each.param; });

TEST_P(PassOff, RandomGraphsOnCpuAgreeWithTheOriginalsOnReference) {
  const int count = graph_count() * (GetParam() == "none" ? 5 : 1);
  for (int seed = 0; seed < count && !HasFailure(); ++seed) {
    Random random(static_cast<uint64_t>(seed));
    const Graph original = random_graph(random, 2 + seed % 11, seed % 2 == 1);
    const Graph result = optimized(original, {GetParam()});
    SCOPED_TRACE(str("seed ", seed, ":\n", to_text(original), "became\n", to_text(result)));
    EXPECT_LE(count_products(result), count_products(original));

    // A symbol that turns out to be 1 must not be taken for an axis that broadcasts.
    const std::vector<Tensor> inputs = any_inputs(random, original, random.shape(3, 1, 5));
    const std::vector<Tensor> expected = interpret(original, inputs);
    const std::vector<Tensor> actual = interpret(result, inputs, cpu_backend(default_isa()));
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(near_each(actual[i], expected[i], kTolerance, kTolerance)) << "output " << i;
    }
  }
}

}  // namespace
}  // namespace twite::test

// Passes in place, beside the same passes on copies.
#include "passes/pass_fixture.h"
#include "passes/random_graph.h"
#include "passes/rewriter.h"
#include "passes/taps.h"

namespace twite::test {
namespace {

struct Editing : PassTest {};

TEST_F(Editing, GivesTheNodesThatCopyingGives) {
  for (int seed = 0; seed < 300; ++seed) {
    Random random(static_cast<uint64_t>(seed));
    const Graph original = random_graph(random, 2 + seed % 23, seed % 2 == 1);
    std::vector<Tap> none;  // With taps, each pass copies.
    const Graph copied = optimize(original, {.evaluator = evaluate_node, .taps = &none});
    ASSERT_EQ(outline(optimized(original)), outline(copied)) << to_text(original);
  }
}

TEST_F(Editing, ARuleMayAddAnyNumberOfNodes) {
  after(relu(make::map(input({h_}), UnaryFn::kExp)));
  Builder edited(evaluate_node);
  edited.adopt(original_);
  const auto keep = [](Rewriter&, const Node&, Operands) { return Value(); };
  EXPECT_FALSE(edit(edited, keep, {}));

  const auto lengthen = [](Rewriter& rewriter, const Node& node, Operands operands) {
    Value x = operands[0];
    for (int i = 0; i < 1000; ++i) x = rewriter.builder().add(node.op, {x});
    return x;
  };
  EXPECT_TRUE(edit(edited, lengthen, {}));
  const Graph result = edited.finish();
  EXPECT_EQ(result.values.size(), 2001U);
  EXPECT_EQ(outline(result), outline(rewrite(original_, lengthen, {})));
}

}  // namespace
}  // namespace twite::test

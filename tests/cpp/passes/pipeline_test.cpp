// What holds for all the passes together.
#include "passes/pass_fixture.h"
#include "support/failure.h"

namespace twite::test {
namespace {

struct PassPipeline : PassTest {};

TEST_F(PassPipeline, LeavesOneNodeForEachLayerOfAnInvertedResidual) {
  const auto layer = [&](Value x, int64_t outputs, int64_t kernel, int64_t groups) {
    x = make::channels_first(conv(make::channels_last(x), outputs, square(kernel, 1), groups));
    x = x * make::along_axis(weights({outputs}, 0.5, 1), 1, 4);
    return x + make::along_axis(weights({outputs}), 1, 4);
  };
  const auto swish = [](Value x) { return x * make::map(x + 3, UnaryFn::kClamp, 0, 6) / 6; };
  const Value x = input({n_, 3, h_, w_});
  EXPECT_EQ(after(x + layer(swish(layer(relu(layer(x, 8, 1, 1)), 8, 3, 8)), 3, 1, 1)),
            "transpose conv+bias+clamp conv+bias+hard_swish conv+bias+residual transpose");
}

TEST_F(PassPipeline, KeepsPortsChecksAndOrigins) {
  input({3});
  const Value x = input({n_, h_, w_, 2});
  builder().require_at_most(h_, 100, "the image is too tall");
  builder().set_origin(std::make_shared<Origin>(Origin{"stem", "Conv"}));
  const Value product = conv(x, 2);
  builder().set_origin(std::make_shared<Origin>(Origin{"act", "Relu"}));
  const Value y = relu(product);
  EXPECT_EQ(after({y, x * 1, y, weights({2}) * 2}), "conv+clamp");
  EXPECT_EQ(result_.nodes[0].origin->name, "stem");
  EXPECT_EQ(result_.checks.size(), 1U);
  for (const auto ports : {&Graph::inputs, &Graph::outputs}) {
    ASSERT_EQ((result_.*ports).size(), (original_.*ports).size());
    for (size_t i = 0; i < (result_.*ports).size(); ++i) {
      EXPECT_EQ((result_.*ports)[i].name, (original_.*ports)[i].name);
      EXPECT_EQ(result_.type((result_.*ports)[i].value),
                original_.type((original_.*ports)[i].value));
    }
  }
}

TEST_F(PassPipeline, RewritesRegionsAndKeepsTheirSymbols) {
  const Value x = input({n_, h_, w_, 2});
  const auto branch = [&](int64_t outputs) {
    Builder region(&builder());
    region.add_output("y", relu(conv(region.add_input("x", x.type()), outputs)));
    return std::make_shared<const Graph>(region.finish());
  };
  const Value either = builder().add(op::If{branch(3), branch(4)}, {input({}, DType::kBool), x});
  const Size count = builder().measure(input({}, DType::kI64))[0];
  const Value first = make::slice(either, 0, 0, count);
  EXPECT_EQ(after_unchecked({first * make::map(first, UnaryFn::kSigmoid)}),
            "if{conv+clamp}{conv+clamp} measure slice silu");
  EXPECT_EQ(result_.symbols.size(), original_.symbols.size());
  EXPECT_EQ(result_.type(result_.outputs[0].value), original_.type(original_.outputs[0].value));
}

TEST_F(PassPipeline, DecomposesWhatABackendRefuses) {
  const Value x = builder().add(op::Normalize{{1}, 0.1F}, {input({h_, w_})});
  after(builder().add(op::Softmax{1}, {x}));
  const Graph parts = decompose_composites(original_, [](const Graph&, const Node& node) {
    return node.as<op::Normalize>() != nullptr;
  });
  EXPECT_EQ(outline(parts), "normalize reduce sub exp reduce div");
}

TEST_F(PassPipeline, StopsWhenCancelled) {
  after(relu(input({h_})));
  CancelToken token;
  token.cancel();
  expect_failure(Code::kCancelled, "", [&] { optimize(original_, {.cancellation = {&token}}); });
}

}  // namespace
}  // namespace twite::test

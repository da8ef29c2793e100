// What has no gradient, and what PyTorch decides where differences cannot.
#include <limits>

#include "autodiff/gradient_fixture.h"
#include "backends/reference/reference.h"
#include "graph/flow.h"
#include "support/failure.h"

namespace twite::test {
namespace {

using autodiff::Reach;
constexpr float kEndless = std::numeric_limits<float>::infinity();

void name_next(Value x, const char* kind) {
  x.builder().set_origin(std::make_shared<const Origin>(Origin{"n", kind}));
}

autodiff::Survey survey_of(size_t inputs, const Function& function) {
  const Graph graph = graph_of(std::vector(inputs, floats({2}, {1, 2})), function);
  return autodiff::survey(graph, 0, float_inputs(graph));
}

Value four_ways(const Values& x) {
  Builder& builder = x[0].builder();
  name_next(x[0], "ArgMax");
  const Value index = builder.add(op::ArgReduce{}, {x[0] * 2});
  name_next(x[0], "Floor");
  const Value floor = make::map(x[1], UnaryFn::kFloor);
  name_next(x[0], "Round");  // No obstacle, since there is a way around it.
  const Value around = make::map(x[2], UnaryFn::kRound) + x[2];
  return make::cast(index, DType::kF32) + floor + around + builder.add(op::Detach{}, {x[3]});
}

TEST(Survey, ListsEveryNodeThatBlocksAnInput) {
  const autodiff::Survey survey = survey_of(5, four_ways);
  EXPECT_EQ(survey.reach, (std::vector{Reach::kBlocked, Reach::kBlocked, Reach::kFlows,
                                       Reach::kNone, Reach::kNone}));
  EXPECT_EQ(survey.obstacles,
            (std::vector<std::string>{"node \"n\" (ArgMax): its result is an integer",
                                      "node \"n\" (Floor): its gradient is zero everywhere"}));
  expect_failure(Code::kUnsupported, "integer\n  node \"n\" (Floor)",
                 [] { gradients_of(std::vector(5, floats({2}, {1, 2})), four_ways); });
}

TEST(Survey, LooksIntoLoops) {
  const autodiff::Survey survey = survey_of(3, [](const Values& x) {
    Builder& builder = x[0].builder();
    name_next(x[0], "Loop");
    return make::loop(builder, make::size(builder, 2), {}, {x.data(), 1},
                      [&](const make::Trip& trip) {
                        const Value sign = make::map(trip.builder.capture(x[1]), UnaryFn::kSign);
                        return make::TripResults{{trip.carried[0] * sign}, {x[2]}};
                      })[0];
  });
  EXPECT_EQ(survey.reach, (std::vector{Reach::kFlows, Reach::kBlocked, Reach::kNone}));
  EXPECT_EQ(survey.obstacles,
            std::vector<std::string>{"node \"n\" (Loop): an operator inside it has no gradient"});
}

TEST(Survey, RefusesALoopWhoseValueGrows) {
  const autodiff::Survey survey = survey_of(1, [](const Values& x) {
    Builder& builder = x[0].builder();
    name_next(x[0], "Loop");
    return make::loop(builder, make::size(builder, 2), {}, x, [](const make::Trip& trip) {
      return make::TripResults{{make::concat(std::array{trip.carried[0], trip.carried[0]}, 0)}};
    })[0];
  });
  EXPECT_EQ(survey.obstacles,
            std::vector<std::string>{"node \"n\" (Loop): a value changes its size between trips"});
}

TEST(Gradient, IsZerosBehindADetachAndForAnUnusedInput) {
  const std::vector<Tensor> found = gradients_of(
      std::vector(3, floats({2}, {3, 4})),
      [](const Values& x) { return x[0] * x[0].builder().add(op::Detach{}, {x[0] + x[1]}); });
  EXPECT_TRUE(identical(found[0], floats({2}, {6, 8})));
  EXPECT_TRUE(identical(found[1], floats({2}, {0, 0})));
  EXPECT_TRUE(identical(found[2], floats({2}, {0, 0})));
}

TEST(Gradient, GoesToTheStandInOfADetach) {
  const std::vector<Tensor> found = gradients_of({floats({2}, {0.25, 1.75})}, [](const Values& x) {
    const Value rounded =
        x[0].builder().add(op::Detach{}, {make::map(x[0], UnaryFn::kRound), x[0] * 3});
    return rounded * rounded;
  });
  EXPECT_TRUE(near(found[0], floats({2}, {0, 12})));
}

TEST(Gradient, IsNotSpoiltByTheBranchThatASelectLeft) {
  const std::vector<Tensor> found = gradients_of({floats({3, 1}, {-1, 0, 4})}, [](const Values& x) {
    const Value root = make::map(x[0], UnaryFn::kSqrt);
    const Value one = x[0].builder().add(op::Softmax{1}, {make::map(x[0], UnaryFn::kLog)});
    const Value zero = make::scalar_like(root, 0);
    return make::select(make::binary(BinaryFn::kLess, zero, x[0]), x[0] / root * one, zero);
  });
  EXPECT_TRUE(near(found[0], floats({3, 1}, {0, 0, 0.25})));
}

TEST(Gradient, CostsNothingBeforeTheFirstInputThatWantsOne) {
  const Graph graph = graph_of(std::vector(3, floats({2, 2}, {1, 2, 3, 4})), [](const Values& x) {
    return make::matmul(make::matmul(x[0], x[1]), x[2]);
  });
  const size_t last = 2;
  int products = 0;
  for (const Node& node : autodiff::differentiate(graph, 0, {&last, 1}, {}).nodes) {
    products += node.as<op::MatMul>() != nullptr ? 1 : 0;
  }
  EXPECT_EQ(products, 3);
}

TEST(Gradient, ChecksThatTwoSymbolsDidNotBroadcast) {
  const Graph graph = with_gradients(graph_of({floats({2}, {1, 2}), floats({3}, {1, 2, 3})},
                                              [](const Values& x) { return x[0] * x[1]; }, {2, 3}));
  const auto holds = [&](const Dims& sizes) {
    return std::all_of(graph.checks.begin(), graph.checks.end(),
                       [&](const Check& check) { return check.holds(sizes); });
  };
  EXPECT_TRUE(holds({4, 4}));
  EXPECT_FALSE(holds({4, 1}));
}

TEST(Gradient, ChoosesAsPyTorchDoesAtKinks) {
  const auto at = [](double x, Unary unary) {
    return gradients_of(
               {floats({}, {x})},
               [&](const Values& in) { return in[0].builder().add(op::Map{unary}, in); })[0]
        .to_floats()[0];
  };
  EXPECT_EQ(at(0, {UnaryFn::kAbs}), 0);
  EXPECT_EQ(at(0, {UnaryFn::kClamp, 0, kEndless}), 0);
  EXPECT_EQ(at(6, {UnaryFn::kClamp, 0, 6}), 0);
  EXPECT_EQ(at(0, {UnaryFn::kLeakyRelu, 0.25F}), 0.25);
  EXPECT_EQ(at(0, {UnaryFn::kElu, 2}), 2);
}

TEST(Gradient, IsSharedInATie) {
  const Tensor x = floats({4}, {1, 2, 2, -kEndless});
  const std::vector<Tensor> pairs =
      gradients_of({x, floats({4}, {3, 2, 0, -kEndless})},
                   [](const Values& in) { return make::binary(BinaryFn::kMax, in[0], in[1]); });
  EXPECT_TRUE(identical(pairs[0], floats({4}, {0, 0.5, 1, 0.5})));
  EXPECT_TRUE(identical(pairs[1], floats({4}, {1, 0.5, 0, 0.5})));
  const auto largest = [](const Values& in) { return make::reduce(in[0], Reduction::kMax, {0}); };
  EXPECT_TRUE(identical(gradients_of({x}, largest)[0], floats({4}, {0, 0.5, 0.5, 0})));
}

TEST(Gradient, KeepsItsTiesThroughThePasses) {
  const auto through_passes = [](const Tensor& x, const Function& function) {
    const Graph prepared =
        optimize(graph_of({x}, function), {.evaluator = evaluate_node, .before_gradients = true});
    return run_graph(with_gradients(prepared), {x}, BackendKind::kCpu)[1];
  };
  const auto negative_part = [](const Values& in) {
    return make::binary(BinaryFn::kMin, in[0], make::scalar_like(in[0], 0));
  };
  EXPECT_TRUE(
      near(through_passes(floats({3}, {-1, 0, 1}), negative_part), floats({3}, {1, 0.5, 0})));
  const auto pooled = [](const Values& in) {
    return in[0].builder().add(op::Pool{op::Pool::Kind::kMax, {{3}, {1}, {1}, {0}, {0}}}, in);
  };
  EXPECT_TRUE(
      near(through_passes(floats({1, 3, 1}, {1, 2, 2}), pooled), floats({1, 3, 1}, {0, 1, 0})));
}

TEST(Gradient, StopsAnInfinityAtAMask) {
  const auto root_of_relu = [](const Values& in) {
    return make::map(make::map(in[0], UnaryFn::kClamp, 0, kEndless), UnaryFn::kSqrt);
  };
  EXPECT_TRUE(
      identical(gradients_of({floats({2}, {-1, 4})}, root_of_relu)[0], floats({2}, {0, 0.25})));
  const auto power = [](const Values& in) { return make::binary(BinaryFn::kPow, in[0], in[1]); };
  const std::vector<Tensor> at_zero =
      gradients_of({floats({2}, {0, 0}), floats({2}, {0, 2})}, power);
  EXPECT_TRUE(near(at_zero[0], floats({2}, {0, 0})));
  EXPECT_TRUE(near(at_zero[1], floats({2}, {0, 0})));
}

}  // namespace
}  // namespace twite::test

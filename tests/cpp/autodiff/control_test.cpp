// The gradients of If and Loop.
#include "autodiff/gradient_fixture.h"
#include "autodiff/trip.h"
#include "graph/flow.h"

namespace twite::test {
namespace {

Value squashed(Value x) { return make::map(x, UnaryFn::kTanh); }

Values repeat(const Size& trips, const Values& start, make::Body body) {
  Builder& builder = start[0].builder();
  return make::loop(builder, make::size(builder, trips), {}, start, body);
}

// x [steps, batch, 2], the first state [batch, 2], the weights [1, 4, 2] and a bias [4].
Value recurrent_layer(const Values& x) {
  const Values results = repeat(x[0].size(0), {x[1]}, [&](const make::Trip& trip) {
    const Value weights = make::squeeze(trip.builder.capture(x[2]), {0});
    const Value gates =
        trip.builder.add(op::MatMul{.transpose_b = true}, {trip.carried[0], weights}) + x[3];
    const Value next = squashed(make::slice(gates, 1, 0, 2) + make::gather(x[0], trip.number, 0)) *
                       make::map(make::slice(gates, 1, 2, 2), UnaryFn::kSigmoid);
    return make::TripResults{{next}, {next}};
  });
  return results[1] * results[0];
}

std::vector<Tensor> recurrent_inputs(GradientCheck& check) {
  return {check.any({5, 3, 2}), check.any({3, 2}), check.any({1, 4, 2}), check.any({4})};
}

TEST(LoopGradient, OfARecurrentLayer) {
  GradientCheck check;
  check(recurrent_inputs(check), recurrent_layer, {5, 3});
}

TEST(LoopGradient, RunsEachWayOnceAndFormsTheWeightsGradientOutside) {
  GradientCheck check;
  const Graph graph = with_gradients(graph_of(recurrent_inputs(check), recurrent_layer));
  std::string outline;
  const auto note = [&](const Node& node) {
    if (node.as<op::MatMul>() || node.as<op::Scatter>()) outline += str(op_name(node.op), ' ');
  };
  for (const Node& node : graph.nodes) {
    note(node);
    if (const auto* loop = node.as<op::Loop>()) {
      outline += "( ";
      for (const Node& inner : loop->body->nodes) note(inner);
      outline += ") ";
    }
  }
  EXPECT_EQ(outline, "( matmul ) ( matmul ) matmul scatter ");
}

TEST(LoopGradient, ReachesAValueThatVariesOnlyInLaterTrips) {
  GradientCheck check;
  for (const int trips : {0, 1, 4}) {
    check({check.any({2})}, [&](const Values& x) {
      const Value ones = make::broadcast(make::scalar_like(x[0], 1), {2});
      return x[0] + repeat(trips, {ones, ones, ones}, [&](const make::Trip& trip) {
               const Values& last = trip.carried;
               return make::TripResults{{squashed(last[1]), last[1] * last[2], x[0]}};
             })[0];
    });
  }
}

TEST(LoopGradient, GathersAlongAnyAxisAndFromOnePlaceTwice) {
  GradientCheck check;
  check({check.any({2, 3, 2}), ints({4, 2}, {0, 2, 2, 2, 1, 0, -1, 0})}, [](const Values& x) {
    return repeat(4, {make::scalar_like(x[0], 1)}, [&](const make::Trip& trip) {
      const Value picked = make::gather(x[0], make::gather(x[1], trip.number, 0), 1);
      return make::TripResults{trip.carried, {squashed(picked), x[0]}};
    })[1];
  });
}

TEST(LoopGradient, OfALoopThatEndsWithTheData) {
  GradientCheck check;
  for (const bool stacks : {false, true}) {
    check({check.any({}, 1, 2), check.any({}, 1.3, 1.5)}, [&](const Values& x) {
      Builder& builder = x[0].builder();
      return make::loop(builder, make::size(builder, 100), {}, {x.data(), 1},
                        [&](const make::Trip& trip) {
                          const Value next = trip.carried[0] * x[1];
                          return make::TripResults{
                              {next},
                              stacks ? Values{squashed(next * 0.2)} : Values{},
                              make::binary(BinaryFn::kLess, next, make::scalar_like(next, 5))};
                        })
          .back();
    });
  }
}

TEST(LoopGradient, OfNestedControlFlow) {
  GradientCheck check;
  check({check.any({2, 2}), check.any({2, 2})}, [](const Values& x) {
    return repeat(3, {x[0]}, [&](const make::Trip& outer) {
      const Value is_second =
          make::binary(BinaryFn::kEqual, outer.number, make::size(outer.builder, 1));
      const Values chosen = make::branch(
          outer.builder, is_second,
          [&](Builder& region) { return Values{region.capture(outer.carried[0]) * x[1]}; },
          [&](Builder& region) {
            return repeat(2, {region.capture(outer.carried[0])}, [&](const make::Trip& inner) {
              return make::TripResults{{squashed(inner.carried[0] + x[0])}};
            });
          });
      return make::TripResults{repeat(2, chosen, [&](const make::Trip& inner) {
        return make::TripResults{{squashed(make::matmul(inner.carried[0], x[1]))}};
      })};
    })[0];
  });
}

TEST(LoopGradient, HasAGradientItself) {
  GradientCheck check;
  check(recurrent_inputs(check), [](const Values& x) {
    std::vector<Tensor> like;
    for (const Value input : x) like.emplace_back(input.dtype(), evaluate(input.shape(), {}));
    const Graph graph = with_gradients(graph_of(like, recurrent_layer));
    std::vector<Value> copies(graph.values.size());
    for (size_t i = 0; i < x.size(); ++i) copies[graph.inputs[i].value] = x[i];
    const ValueId of_weights = graph.outputs[3].value;
    autodiff::copy_up_to(x[0].builder(), graph, {&of_weights, 1}, copies);
    return copies[of_weights];
  });
}

TEST(IfGradient, ComesFromTheTakenBranchAlone) {
  GradientCheck check;
  for (const int64_t taken : {0, 1}) {
    // The root of a negative number must not show in the other branch. The sizes differ too.
    const double low = taken == 1 ? 1 : -2;
    check({ints({}, {taken}, DType::kBool), check.any({3}, low, low + 1), check.any({3})},
          [](const Values& x) {
            const Values results = make::branch(
                x[0].builder(), x[0],
                [&](Builder& region) {
                  const Value root = make::map(region.capture(x[1]), UnaryFn::kSqrt);
                  return Values{root * x[2], root};
                },
                [&](Builder& region) {
                  return Values{make::slice(region.capture(x[1]), 0, 1, 2), x[1]};
                });
            return results[0] * make::reduce(results[1], Reduction::kSum, {0});
          });
  }
}

}  // namespace
}  // namespace twite::test

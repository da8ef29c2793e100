// Models of several stages: sizes that depend on data, If and Loop.

#include <array>

#include "base/limits.h"
#include "runtime/built_model.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

class ControlFlow : public testing::TestWithParam<BackendKind> {
 protected:
  static BuiltModel model_of(std::vector<Spec> inputs, size_t outputs, Build build) {
    return {std::move(inputs), outputs, std::move(build), {.backend = GetParam()}};
  }
};

INSTANTIATE_TEST_SUITE_P(On, ControlFlow,
                         testing::Values(BackendKind::kCpu, BackendKind::kReference),
                         [](const auto& test) {
                           return kBackendNames[static_cast<size_t>(test.param)];
                         });

std::shared_ptr<const Graph> finish(Builder& region, const Values& outputs) {
  for (const Value output : outputs) region.add_output("", output);
  return std::make_shared<const Graph>(region.finish());
}

Tensor flag(bool value) { return ints({}, {value ? 1 : 0}, DType::kBool); }

// A loop of at most `trips` that carries `start`, whose size changes if `grows`. `step` takes the
// trip, the condition and the carried value, and gives the condition, the next value and items.
Values loop(Value trips, Value start, bool grows,
            const std::function<Values(Value, Value, Value)>& step) {
  Builder& builder = start.builder();
  Builder body(&builder);
  Type carried = start.type();
  if (grows) carried.shape[0] = body.add_symbol("length", {0, kMaxSymbolValue});
  const Value trip = body.add_input("", {DType::kI64, {}});
  const Value go_on = body.add_input("", {DType::kBool, {}});
  const auto graph = finish(body, step(trip, go_on, body.add_input("", carried)));
  Values operands = {trips, make::constant(builder, flag(true)), start};
  operands.insert(operands.end(), body.captured().begin(), body.captured().end());
  return builder.add_many(op::Loop{.body = graph, .carried = 1}, operands);
}

Value as_float(Value trip) { return make::cast(trip, DType::kF32); }

TEST_P(ControlFlow, ASizeFromTheDataStartsANewStage) {
  // The nonzero elements of x + 1, doubled; and x + 1 tripled, which outlives its stage.
  const BuiltModel model =
      model_of({input_spec("x", DType::kF32, {"n"})}, 2, [](Builder& builder, const Values& in) {
        const Value shifted = in[0] + 1;
        const Values found = builder.add_many(op::NonZero{}, std::array{shifted});
        const Value places = make::slice(found[0], 0, 0, builder.measure(found[1])[0]);
        return Values{make::gather(shifted, places, 0) * 2, shifted * 3};
      });
  const NamedTensors some = {{"x", floats({4}, {-1, 4, -1, 0})}};
  for (int round = 0; round < 2; ++round) {
    const std::vector<Tensor> y = model.run(some);
    EXPECT_TRUE(identical(y[0], floats({2}, {10, 2})));
    EXPECT_TRUE(identical(y[1], floats({4}, {0, 15, 0, 3})));
    EXPECT_TRUE(identical(model.run({{"x", floats({4}, {-1, -1, -1, -1})}})[0], floats({0}, {})));
    EXPECT_TRUE(identical(model.run({{"x", floats({1}, {2})}})[0], floats({1}, {6})));
  }
  EXPECT_EQ(model.imports(), 1);
  EXPECT_EQ(model.allocations_when_repeated(some), 0);
}

TEST_P(ControlFlow, ASizeFromTheDataIsChecked) {
  const BuiltModel model =
      model_of({input_spec("x", DType::kF32, {"3"}), input_spec("count", DType::kI64, {})}, 1,
               [](Builder& builder, const Values& in) {
                 return Values{make::slice(in[0], 0, 0, builder.measure(in[1])[0])};
               });
  const auto first = [&](int64_t count) {
    return model.run({{"x", floats({3}, {1, 2, 3})}, {"count", ints({}, {count})}})[0];
  };
  expect_failure(Code::kInvalidInput, "a size of -1", [&] { first(-1); });
  expect_failure(Code::kInvalidInput, "the_node", [&] { first(4); });
  EXPECT_TRUE(identical(first(2), floats({2}, {1, 2})));
}

TEST_P(ControlFlow, TheBranchesOfAnIfMayDifferInSize) {
  const BuiltModel model =
      model_of({input_spec("x", DType::kF32, {"n"}), input_spec("twice", DType::kBool, {})}, 1,
               [](Builder& builder, const Values& in) {
                 const Value x = in[0] + 1;
                 Builder yes(&builder);
                 const Value part = yes.add_input("", x.type());
                 op::If choice{finish(yes, {make::concat(std::array{part, part}, 0)})};
                 Builder no(&builder);
                 choice.else_branch = finish(no, {no.add_input("", x.type())});
                 return Values{builder.add(choice, {in[1], x}) * 10};
               });
  const Tensor x = floats({2}, {0, 1});
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(
        identical(model.run({{"x", x}, {"twice", flag(true)}})[0], floats({4}, {10, 20, 10, 20})));
    EXPECT_TRUE(identical(model.run({{"x", x}, {"twice", flag(false)}})[0], floats({2}, {10, 20})));
  }
  EXPECT_EQ(model.allocations_when_repeated({{"x", x}, {"twice", flag(true)}}), 0);
}

TEST_P(ControlFlow, ALoopEndsAtItsCountOrItsCondition) {
  // Doubles x, and stacks what it was, until it reaches 100.
  const BuiltModel model = model_of(
      {input_spec("x", DType::kF32, {}), input_spec("trips", DType::kI64, {})}, 2,
      [](Builder&, const Values& in) {
        return loop(in[1], in[0], false, [](Value, Value, Value x) {
          return Values{make::binary(BinaryFn::kLess, x * 2, make::scalar_like(x, 100)), x * 2, x};
        });
      });
  const auto inputs = [](int64_t trips) {
    return NamedTensors{{"x", floats({}, {10})}, {"trips", ints({}, {trips})}};
  };
  const auto expect = [&](int64_t trips, double last, const std::vector<double>& stack) {
    const std::vector<Tensor> y = model.run(inputs(trips));
    EXPECT_TRUE(identical(y[0], floats({}, {last})));
    EXPECT_TRUE(identical(y[1], floats({std::ssize(stack)}, stack)));
  };
  expect(2, 40, {10, 20});
  expect(1000, 160, {10, 20, 40, 80});
  expect(0, 10, {});
  expect(-5, 10, {});
  EXPECT_EQ(model.allocations_when_repeated(inputs(1000)), 0);
}

TEST_P(ControlFlow, ALoopThatCannotEndEarlyHasAStackOfKnownSize) {
  // Once for each element of x, adds x. The stack is then added to a column of its own height.
  const BuiltModel model =
      model_of({input_spec("x", DType::kF32, {"n"})}, 1, [](Builder& builder, const Values& in) {
        const Values results =
            loop(make::size(builder, in[0].size(0)), in[0], false,
                 [&](Value, Value go_on, Value sum) { return Values{go_on, sum + in[0], sum}; });
        return Values{results[1] + make::unsqueeze(in[0], {1})};
      });
  EXPECT_EQ(model->description().outputs[0].shape.value_or(std::vector<Spec::Axis>()).at(0).name,
            "n");
  EXPECT_TRUE(
      identical(model.run({{"x", floats({2}, {1, 10})}})[0], floats({2, 2}, {2, 11, 12, 30})));
  EXPECT_TRUE(identical(model.run({{"x", floats({1}, {3})}})[0], floats({1, 1}, {6})));
  EXPECT_TRUE(identical(model.run({{"x", floats({0}, {})}})[0], floats({0, 0}, {})));
}

TEST_P(ControlFlow, ACarriedValueMayGrow) {
  const BuiltModel model =
      model_of({input_spec("x", DType::kF32, {"1"}), input_spec("trips", DType::kI64, {})}, 1,
               [](Builder&, const Values& in) {
                 return loop(in[1], in[0], true, [](Value trip, Value go_on, Value list) {
                   const std::array parts = {list, make::with_rank(as_float(trip), 1)};
                   return Values{go_on, make::concat(parts, 0)};
                 });
               });
  const auto run = [&](int64_t trips) {
    return model.run({{"x", floats({1}, {9})}, {"trips", ints({}, {trips})}})[0];
  };
  EXPECT_TRUE(identical(run(4), floats({5}, {9, 0, 1, 2, 3})));
  EXPECT_TRUE(identical(run(0), floats({1}, {9})));
  EXPECT_TRUE(identical(run(1), floats({2}, {9, 0})));
}

TEST_P(ControlFlow, LoopsNest) {
  // Adds j for each j < i < trips.
  const BuiltModel model = model_of(
      {input_spec("x", DType::kF32, {}), input_spec("trips", DType::kI64, {})}, 1,
      [](Builder&, const Values& in) {
        return loop(in[1], in[0], false, [](Value i, Value outer_go_on, Value outer_sum) {
          const Values inner = loop(i, outer_sum, false, [](Value j, Value go_on, Value sum) {
            return Values{go_on, sum + as_float(j)};
          });
          return Values{outer_go_on, inner[0]};
        });
      });
  EXPECT_TRUE(identical(model.run({{"x", floats({}, {0.5})}, {"trips", ints({}, {5})}})[0],
                        floats({}, {10.5})));
}

TEST_P(ControlFlow, AnEndlessLoopTimesOut) {
  const BuiltModel model =
      model_of({input_spec("x", DType::kF32, {}), input_spec("trips", DType::kI64, {})}, 1,
               [](Builder&, const Values& in) {
                 return loop(in[1], in[0], false,
                             [](Value, Value go_on, Value x) { return Values{go_on, x}; });
               });
  TensorList inputs;
  TensorList outputs;
  fill(inputs, {{"x", floats({}, {1})}, {"trips", ints({}, {INT64_MAX})}});
  CancelToken token;
  token.set_deadline(now_ns() + 20'000'000);
  set_limit(LimitKind::kLoopTrips, INT64_MAX);
  expect_failure(Code::kTimedOut, "timed out", [&] { model->run(inputs, outputs, &token); });
  set_limit(LimitKind::kLoopTrips, 0);
  EXPECT_TRUE(
      identical(model.run({{"x", floats({}, {1})}, {"trips", ints({}, {3})}})[0], floats({}, {1})));
}

}  // namespace
}  // namespace twite::test

// What is carried from call to call, and what a change of sizes costs.

#include "runtime/built_model.h"
#include "runtime/standing_plan.h"
#include "runtime/storage.h"
#include "support/allocations.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

Tensor read_state(const State& state, const char* name) {
  TensorList tensors;
  state.read(name, tensors);
  return copy_of(tensors.entries()[0].tensor);
}

// y0 is the history with x after it, and y1 is its element number `pick` in each row.
BuiltModel historian() {
  return {{input_spec("x", DType::kF32, {"2", "n"}), input_spec("pick", DType::kI64, {"1"}),
           input_spec("history", DType::kF32, {"2", "past"})},
          2,
          [](Builder& builder, const Values& in) -> Values {
            const Value longer = make::concat(Values{in[2], in[0]}, 1);
            return {longer, builder.add(op::Gather{1}, {longer, in[1]})};
          }};
}

std::unique_ptr<State> history_of(const BuiltModel& model) {
  return model->new_state(std::vector<StatePair>{{"history", "y0"}});
}

TEST(State, ABufferChangesOnlyInAStateAndTheStreamCountsCalls) {
  const BuiltModel model({input_spec("x", DType::kF32, {"1"})}, 2,
                         [](Builder& builder, const Values& in) -> Values {
                           const Value sum = in[0] + in[1];
                           return {sum, in[2], sum,
                                   in[2] + make::constant(builder, ints({2}, {0, 1}))};
                         },
                         {.seed = 9},
                         {{OwnState::Kind::kBuffer, "sum", constant_from(floats({1}, {10}))},
                          {OwnState::Kind::kRandom, "random"}});
  const NamedTensors one = {{"x", floats({1}, {1})}};
  const auto state = model->new_state();
  for (int call = 0; call < 3; ++call) {
    const std::vector<Tensor> without = model.run(one);
    const std::vector<Tensor> with = model.run(one, state.get());
    EXPECT_TRUE(identical(without[0], floats({1}, {11})));
    EXPECT_TRUE(identical(with[0], floats({1}, {11.0 + call})));
    EXPECT_TRUE(identical(without[1], ints({2}, {9, call})));
    EXPECT_TRUE(identical(with[1], without[1]));
  }
  state->reset();
  EXPECT_TRUE(identical(read_state(*state, "sum"), floats({1}, {10})));
  EXPECT_EQ(model.allocations_when_repeated(one), 0);
}

TEST(State, GrowsWithFewBuffersAndFewImports) {
  const BuiltModel model = historian();
  const auto state = history_of(model);
  TensorList given;
  TensorList results;
  fill(given, {{"x", floats({2, 1}, {1, 2})}, {"pick", ints({1}, {0})}});
  const uint64_t before = buffers_allocated();
  for (int step = 0; step < 2000; ++step) model->run(given, results, nullptr, nullptr, state.get());
  EXPECT_LT(buffers_allocated() - before, 60U);
  std::vector<double> expected(2000, 1);
  expected.resize(4000, 2);
  EXPECT_TRUE(identical(read_state(*state, "history"), floats({2, 2000}, expected)));

  const int imports = model.imports();
  for (const int64_t prompt : {5, 9, 2}) {
    state->reset();
    const Tensor x = Random(1).floats({2, prompt});
    model.run({{"x", x}, {"pick", ints({1}, {0})}}, state.get());
    EXPECT_TRUE(identical(read_state(*state, "history"), x));
  }
  EXPECT_EQ(model.imports(), imports);
}

TEST(State, IsUnchangedByBadDataAndByEachFailedAllocation) {
  const BuiltModel model = historian();
  const auto state = history_of(model);
  const Tensor first = floats({2, 2}, {1, 2, 3, 4});
  model.run({{"x", first}, {"pick", ints({1}, {0})}}, state.get());
  expect_failure(Code::kInvalidInput, "input \"pick\"", [&] {
    model.run({{"x", Random(1).floats({2, 50})}, {"pick", ints({1}, {52})}}, state.get());
  });

  TensorList given;
  TensorList results;
  fill(given, {{"x", floats({2, 1}, {5, 6})}, {"pick", ints({1}, {2})}});
  for (int64_t index = 0;; ++index) {
    ASSERT_TRUE(identical(read_state(*state, "history"), first));
    try {
      const FailingAllocation failing(index);
      model->run(given, results, nullptr, nullptr, state.get());
      break;
    } catch (const std::bad_alloc&) {
      continue;
    }
  }
  EXPECT_TRUE(identical(copy_of(results.entries()[0].tensor), floats({2, 1}, {5, 6})));
  EXPECT_TRUE(identical(read_state(*state, "history"), floats({2, 3}, {1, 2, 5, 3, 4, 6})));
}

TEST(State, TakesNoSizeFromAnInputOfAnotherRankThanItDeclares) {
  Spec x = input_spec("x", DType::kF32, {"n"});
  x.resizable = x.any_rank = true;
  const BuiltModel model({x, input_spec("sums", DType::kF32, {"n", "m"})}, 1,
                         [](Builder& /*builder*/, const Values& in) { return Values{in[1] + 1}; });
  const auto state = model->new_state(std::vector<StatePair>{{"sums", "y0"}});
  model.run({{"x", floats({2, 1, 1}, {0, 0})}}, state.get());
  EXPECT_TRUE(identical(read_state(*state, "sums"), floats({1, 1}, {1})));
}

TEST(State, ServesOneCallAtATime) {
  const BuiltModel model = historian();
  const auto state = history_of(model);
  const State::Use running(*state, true);
  expect_failure(Code::kInvalidArgument, "in use", [&] { state->reset(); });
  expect_failure(Code::kInvalidArgument, "in use", [&] { read_state(*state, "history"); });
}

// The slice's shape never changes, but its start does.
TEST(Rebinding, RandomLengthsStayRightAndMemoryStaysFlat) {
  const BuiltModel model(
      {input_spec("x", DType::kF32, {"n"})}, 1, [](Builder& builder, const Values& in) -> Values {
        const Value steps = builder.add(op::Cumulative{}, {in[0]});
        const Value last = builder.add(op::Slice{{in[0].size(0) - 1}, {1}, {1}}, {steps});
        const Value length = builder.add(op::Sizes{DType::kI64, {1}, {in[0].size(0)}}, {});
        return {last + make::cast(length, DType::kF32)};
      });
  Random random(1);
  const auto call = [&](int64_t length) {
    const Tensor x = floats({length}, std::vector<double>(static_cast<size_t>(length), 1));
    ASSERT_TRUE(
        identical(model.run({{"x", x}})[0], floats({1}, {2.0 * static_cast<double>(length)})));
  };
  for (const int64_t length : {1, 100}) call(length);
  const uint64_t memory = memory_in_use();
  const int64_t blocks = heap_blocks_live();
  for (int i = 0; i < 10'000; ++i) call(random.integer(1, 100));
  EXPECT_LE(memory_in_use(), memory);
  EXPECT_LE(heap_blocks_live(), blocks);
}

TEST(Rebinding, AnArenaThatHadToComeBackStays) {
  constexpr size_t kLarge = 4 << 20;
  Arena arena;
  for (const size_t expected : {size_t{64}, kLarge}) {
    arena.fit(kLarge);
    arena.fit(64);
    EXPECT_EQ(arena.size(), expected);
  }
}

TEST(Rebinding, AGrowingBlockSeldomMovesThePlan) {
  StandingPlan plan;
  int changes = 0;
  for (int64_t bytes = 1000; bytes < 1'000'000; bytes += 1000) {
    const size_t before = plan.arena_bytes();
    plan.fit(std::vector<Block>{{bytes, 0, 1}, {bytes, 1, 2}});
    if (plan.arena_bytes() != before) ++changes;
    ASSERT_GE(std::max(plan.offset(0), plan.offset(1)), static_cast<size_t>(bytes));
  }
  EXPECT_LT(changes, 40);
  plan.fit(std::vector<Block>{{64, 0, 1}, {64, 1, 2}});
  EXPECT_EQ(plan.arena_bytes(), 128U);
}

}  // namespace
}  // namespace twite::test

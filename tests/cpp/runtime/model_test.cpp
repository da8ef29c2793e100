// Running a model of one stage: sizes, outputs, reports and the errors of a call.

#include <array>

#include "base/limits.h"
#include "runtime/built_model.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

// y0 = (x w) w + x, where w swaps two columns and doubles them: that is 5 x.
BuiltModel five_times(const ModelOptions& options = {}) {
  const auto build = [](Builder& builder, const Values& in) -> Values {
    const Value w = make::constant(builder, floats({2, 2}, {0, 2, 2, 0}));
    return {make::matmul(make::matmul(in[0], w), w) + in[0]};
  };
  return {{input_spec("x", DType::kF32, {"n", "2"})}, 1, build, options};
}

BuiltModel translator() {
  return {{input_spec("src", DType::kI64, {"steps", "batch"}),
           input_spec("context.len", DType::kI64, {"batch"}),
           input_spec("context.time", DType::kI64, {"steps", "batch"})},
          1,
          [](Builder&, const Values& in) -> Values { return {in[0] + in[2]}; }};
}

TEST(Model, OneProgramServesAllSizes) {
  for (const BackendKind backend : {BackendKind::kCpu, BackendKind::kReference}) {
    const BuiltModel model = five_times({.backend = backend});
    Random random(1);
    for (const int64_t rows : {3, 1, 100'000, 2}) {
      const Tensor x = random.floats({rows, 2});
      std::vector<double> expected = x.to_floats();
      for (double& value : expected) value *= 5;
      EXPECT_TRUE(near(model.run({{"x", x}})[0], floats({rows, 2}, expected)));
    }
    EXPECT_EQ(model.imports(), 1);
  }
}

TEST(Model, AnEmptyBatchGivesAnEmptyOutput) {
  EXPECT_EQ(five_times().run({{"", floats({0, 2}, {})}})[0].shape(), (Dims{0, 2}));
}

TEST(Model, AnOutputMayBeAnInputAConstantAReshapeOrARepeat) {
  const BuiltModel model({input_spec("x", DType::kF32, {"n"})}, 5,
                         [](Builder& builder, const Values& in) -> Values {
                           const Value twice = in[0] * 2;
                           return {in[0], make::constant(builder, ints({1}, {7})),
                                   make::unsqueeze(twice, {0}), twice, twice};
                         });
  const std::vector<Tensor> y = model.run({{"x", floats({2}, {1, 2})}});
  EXPECT_TRUE(identical(y[0], floats({2}, {1, 2})));
  EXPECT_TRUE(identical(y[1], ints({1}, {7})));
  EXPECT_TRUE(identical(y[2], floats({1, 2}, {2, 4})));
  EXPECT_TRUE(identical(y[3], floats({2}, {2, 4})));
  EXPECT_TRUE(identical(y[4], y[3]));
}

TEST(Model, ARepeatedRunAllocatesNothing) {
  for (const int threads : {1, 3}) {
    for (const BackendKind backend : {BackendKind::kCpu, BackendKind::kReference}) {
      const BuiltModel model = five_times({.threads = threads, .backend = backend});
      EXPECT_EQ(model.allocations_when_repeated({{"x", Random(1).floats({20'000, 2})}}), 0);
    }
  }
}

TEST(Model, ASmallCallGivesBackTheArenaOfALargeOne) {
  const BuiltModel model = five_times();
  const uint64_t before = memory_in_use();
  model.run({{"x", Random(1).floats({300'000, 2})}});
  EXPECT_GT(memory_in_use(), before + 2'000'000);
  model.run({{"x", Random(1).floats({3, 2})}});
  EXPECT_LT(memory_in_use(), before + 100'000);
}

TEST(Model, WorksAgainAfterRunningOutOfMemory) {
  const BuiltModel model = five_times();
  const NamedTensors small = {{"x", floats({1, 2}, {1, 2})}};
  model.run(small);
  TensorList large;
  TensorList outputs;
  fill(large, {{"x", Random(1).floats({100'000, 2})}});
  set_limit(LimitKind::kMemory, memory_in_use() + 100'000);
  expect_failure(Code::kOutOfMemory, "memory limit", [&] { model->run(large, outputs); });
  set_limit(LimitKind::kMemory, 0);
  EXPECT_TRUE(identical(model.run(small)[0], floats({1, 2}, {5, 10})));
}

TEST(Model, OutputsThatOverlapAnInputAreRefused) {
  const BuiltModel model = five_times();
  std::array<float, 4> memory{};
  TensorList inputs;
  TensorList outputs;
  inputs.lend("x", {DType::kF32, {1, 2}, memory.data(), 8});
  outputs.lend("y0", {DType::kF32, {1, 2}, &memory[1], 8});
  expect_failure(Code::kInvalidArgument, "overlaps input", [&] { model->run(inputs, outputs); });
  expect_failure(Code::kInvalidArgument, "two different", [&] { model->run(inputs, inputs); });
  outputs.lend("y0", {DType::kF32, {2}, &memory[2], 8});
  expect_failure(Code::kInvalidArgument, "the result is float32 [1, 2]",
                 [&] { model->run(inputs, outputs); });

  // A result that is fed back while it is still the output's memory.
  outputs.clear();
  model->run(inputs, outputs);
  inputs.lend("x", outputs.entries()[0].tensor);
  expect_failure(Code::kInvalidArgument, "overlaps input", [&] { model->run(inputs, outputs); });
}

TEST(Model, BadDataNamesItsNode) {
  const BuiltModel model({input_spec("index", DType::kI64, {"n"})}, 1,
                         [](Builder& builder, const Values& in) -> Values {
                           const Value table = make::constant(builder, floats({2}, {5, 6}));
                           return {make::gather(table, in[0], 0)};
                         });
  expect_failure(Code::kInvalidInput, "node \"the_node\" (Test)",
                 [&] { model.run({{"index", ints({1}, {2})}}); });
  EXPECT_TRUE(identical(model.run({{"index", ints({1}, {1})}})[0], floats({1}, {6})));
}

TEST(Signature, AWrongInputIsShownBesideTheRightOnes) {
  const auto run = [](const Tensor& time) {
    translator().run({{"context.time", time},
                      {"src", Random(1).tensor(DType::kI64, {12, 1})},
                      {"context.len", ints({1}, {12})}});
  };
  expect_failure(Code::kInvalidInput,
                 "input \"context.time\": expected int64 [steps, batch] = [12, 1], as in \"src\", "
                 "but got float32 [12, 1, 1]\n  the model takes: src int64 [steps, batch]; "
                 "context.len int64 [batch]; context.time int64 [steps, batch]",
                 [&] { run(Random(1).floats({12, 1, 1})); });
  expect_failure(Code::kInvalidInput, "= [12, 1], as in \"src\", but got int64 [11, 1]",
                 [&] { run(Random(1).tensor(DType::kI64, {11, 1})); });
}

TEST(Signature, AWrongNameGetsASuggestion) {
  const BuiltModel model = translator();
  const auto expect_refused = [&](const char* name, const char* message) {
    expect_failure(Code::kInvalidInput, message, [&] { model.run({{name, ints({1, 1}, {0})}}); });
  };
  expect_refused("scr", "unknown input \"scr\"; did you mean \"src\"?");
  expect_refused("time", "did you mean \"context.time\"?");
  expect_refused("picture", "unknown input \"picture\"\n");
  expect_refused("src", "missing inputs \"context.len\", \"context.time\"");
  expect_refused("", "the model has 3 inputs");
}

TEST(Report, AnAbsentBackendFallsBackWithTheReasonUnlessStrict) {
  for (const BackendKind backend : {BackendKind::kVulkan, BackendKind::kNnapi}) {
    const Report placement = five_times({.backend = backend, .device = "absent"})->placement();
    EXPECT_EQ(placement.backend, "cpu");
    EXPECT_NE(to_table(placement).find("\nfallback: "), std::string::npos);
    expect_failure(Code::kUnsupported, placement.fallback,
                   [&] { five_times({.backend = backend, .strict = true, .device = "absent"}); });
  }
  EXPECT_EQ(five_times({.backend = BackendKind::kAuto, .strict = true})->placement().fallback, "");
}

TEST(Report, TheReferenceBackendRunsTheGraphAsItCame) {
  const BuiltModel model = five_times({.backend = BackendKind::kReference});
  const Report placement = model->placement();
  ASSERT_EQ(placement.steps.size(), 3U);
  EXPECT_EQ(placement.steps[2].op, "add");
  EXPECT_EQ(placement.steps[2].output, "float32 [n, 2]");
  EXPECT_EQ(placement.weight_bytes, 16U);

  TensorList inputs;
  TensorList outputs;
  fill(inputs, {{"x", Random(1).floats({8, 2})}});
  Report profile;
  model->run(inputs, outputs, nullptr, &profile);
  EXPECT_EQ(profile.steps[0].name, "the_node");
  EXPECT_EQ(profile.steps[0].output, "float32 [8, 2]");
  EXPECT_EQ(profile.steps[0].multiply_adds, 8U * 2 * 2);
  EXPECT_GE(profile.peak_live_bytes, 2U * 64);
  EXPECT_GE(profile.arena_bytes, profile.peak_live_bytes);
}

}  // namespace
}  // namespace twite::test

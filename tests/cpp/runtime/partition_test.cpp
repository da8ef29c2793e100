// Dividing a model between a fake accelerator and the CPU.

#include <algorithm>

#include "passes/pass_fixture.h"
#include "passes/random_graph.h"
#include "runtime/execution.h"
#include "runtime/fake_driver.h"
#include "support/failure.h"

namespace twite::test {
namespace {

class Partitions : public FakeDriverTest {
 protected:
  // With a free size taken for 64, work on [n, m, 64] pays for its copies and a launch.
  static Spec wide(const char* name) { return input_spec(name, DType::kF32, {"n", "m", "64"}); }

  static Value heavy(Value x, uint64_t seed) {
    return make::matmul(x, make::constant(x.builder(), Random(seed).floats({64, 64}, -0.2, 0.2)));
  }
  static Value summed(Value x) { return make::reduce(x, Reduction::kSum, {0}); }

  static std::string outline_of(const BuiltModel& model) {
    std::vector<std::string> steps;
    for (const Report::Row& row : model->placement().steps) {
      steps.push_back(str(row.op, row.backend == std::string("cpu") ? "" : "*"));
    }
    return join(steps, " ");
  }

  // Gives the outline, in which a star marks the device's steps.
  static std::string agreed(const std::vector<Spec>& specs, size_t outputs, const Build& build,
                            const std::vector<NamedTensors>& calls, bool strict = false) {
    const BuiltModel model(specs, outputs, build, on(BackendKind::kVulkan, strict));
    const BuiltModel oracle(specs, outputs, build, {.backend = BackendKind::kReference});
    std::string first = outline_of(model);
    for (const NamedTensors& inputs : calls) {
      const std::vector<Tensor> actual = model.run(inputs);
      const std::vector<Tensor> expected = oracle.run(inputs);
      for (size_t i = 0; i < outputs; ++i) EXPECT_TRUE(near(actual[i], expected[i])) << i;
      EXPECT_EQ(model.allocations_when_repeated(inputs), 0);
    }
    return first;
  }

  Tensor x_ = Random(1).floats({2, 3, 64});
};

TEST_F(Partitions, RandomGraphsWithRandomRefusalsAgreeWithReference) {
  const DeviceInfo info = device_.devices[0];
  const Offload offload{"vulkan", info, on().drivers[0].open(info, {}, {})};
  int mixed = 0;
  for (int seed = 0; seed < 300 && !HasFailure(); ++seed) {
    Random random(static_cast<uint64_t>(seed));
    const Graph original = random_graph(random, 2 + (seed % 17), seed % 4 != 0);
    SCOPED_TRACE(str("seed ", seed));
    device_.refuses = [&](const Graph&, const Node&) { return random.chance(0.1 * (seed % 5)); };
    WeightCache weights;
    Team team(1);
    const twite::Program program =
        compile_program(optimized(original), reference_backend(), {weights, team}, {}, &offload);
    Report report{list_steps(program)};
    mixed += report.count_on("vulkan") > 0 && report.count_on("reference") > 0 ? 1 : 0;
    for (const Report::Row& row : report.steps) {
      EXPECT_EQ(row.fallback.empty(), row.backend == std::string("vulkan")) << row.op;
    }
    Execution execution(program);
    for (int call = 0; call < 2; ++call) {
      const std::vector<Tensor> inputs = any_inputs(random, original, random.shape(3, 1, 5));
      std::vector<TensorView> views;
      views.reserve(inputs.size());
      for (const Tensor& x : inputs) views.push_back({x.dtype(), x.shape(), x.data(), x.bytes()});
      const std::vector<Tensor> expected = interpret(original, inputs);
      std::vector<Tensor> actual(expected.size());
      const auto sink = [&](size_t index, const TensorView& output) -> void* {
        return (actual[index] = Tensor(output.dtype, output.shape)).data();
      };
      execution.run(views, sink, team);
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_TRUE(near_each(actual[i], expected[i], 2e-5, 2e-5)) << "output " << i;
      }
    }
  }
  EXPECT_GT(mixed, 50);
}

TEST_F(Partitions, BranchesAreOrderedForTheFewestParts) {
  refuse({"reduce"});
  const auto build = [](Builder&, const Values& in) {
    Values results;
    for (uint64_t i = 0; i < 3; ++i) results.push_back(heavy(summed(heavy(in[0], i)) + in[0], 9));
    return results;
  };
  const std::string steps = agreed({wide("x")}, 3, build, {{{"x", x_}}});
  EXPECT_TRUE(steps.starts_with("matmul* matmul* matmul* reduce reduce reduce")) << steps;
  EXPECT_EQ(device_.parts, 2);
}

TEST_F(Partitions, AnIslandStaysOnTheCpuAndDividesNoPart) {
  refuse({"reduce"});
  const Build build = [](Builder&, const Values& in) -> Values {
    const Value small = make::reduce(in[0], Reduction::kSum, {0, 1});
    const Value shift = make::reduce(make::map(small, UnaryFn::kTanh), Reduction::kSum, {2});
    return {heavy(in[0], 1), heavy(in[0] + shift, 2)};
  };
  EXPECT_EQ(agreed({wide("x")}, 2, build, {{{"x", x_}}}),
            "reduce tanh reduce matmul* add* matmul*");
  EXPECT_EQ(device_.parts, 1);
  const Report placement = BuiltModel({wide("x")}, 2, build, on())->placement();
  EXPECT_EQ(placement.steps[0].fallback, "the fake has no reduce");
  EXPECT_TRUE(placement.steps[1].fallback.starts_with("too little work"));
  EXPECT_EQ(placement.backend, "vulkan");
  EXPECT_EQ(placement.fallback, "");
  expect_failure(Code::kUnsupported, "the fake has no reduce",
                 [&] { BuiltModel({wide("x")}, 2, build, on(BackendKind::kVulkan, true)); });
}

TEST_F(Partitions, AGraphThatIsTakenWholeStaysWholeHoweverSmall) {
  const Spec row = input_spec("x", DType::kF32, {"4"});
  const Tensor x = floats({4}, {1, 2, 3, 4});
  const auto pick = [](Builder& builder, const Values& in) {
    return Values{builder.add(op::Gather{0}, {in[0], in[1]})};
  };
  EXPECT_EQ(agreed({row, input_spec("i", DType::kI64, {"1"})}, 1, pick,
                   {{{"x", x}, {"i", ints({1}, {2})}}}, true),
            "gather*");
  const auto fold = [](Builder&, const Values& in) { return Values{make::reshape(in[0], {2, 2})}; };
  EXPECT_EQ(agreed({row}, 1, fold, {{{"x", x}}}, true), "");
  refuse({"reshape"});
  EXPECT_EQ(agreed({row}, 1, fold, {{{"x", x}}}, true), "");
}

TEST_F(Partitions, ADeviceThatTakesNothingIsNotNamedAsTheBackend) {
  refuse({"matmul"});
  const auto build = [](Builder&, const Values& in) { return Values{heavy(in[0], 1)}; };
  const Report placement = BuiltModel({wide("x")}, 1, build, on())->placement();
  EXPECT_EQ(placement.backend, "cpu");
  EXPECT_FALSE(placement.device);
  EXPECT_TRUE(
      to_table(placement).ends_with("fallback: vulkan on Fake GPU (gpu) takes none of the model\n"
                                    "fallback of step 0: the fake has no matmul\n"));
}

TEST_F(Partitions, OutputsMayBeInputsConstantsDoubledOrEmpty) {
  const auto build = [](Builder& builder, const Values& in) -> Values {
    const Value y = heavy(in[0], 1);
    return {in[0],    make::constant(builder, floats({1}, {7})),     y,
            y,        make::reshape(y, {y.size(0) * y.size(1), 64}), make::slice(y, 2, 0, 0),
            summed(y)};
  };
  agreed({wide("x")}, 7, build, {{{"x", x_}}, {{"x", floats({0, 3, 64}, {})}}, {{"x", x_}}}, true);
  EXPECT_GT(device_.runs, 0);
}

TEST_F(Partitions, ASizeFromTheDataEndsAPart) {
  const Build build = [](Builder& builder, const Values& in) -> Values {
    const Value y = heavy(in[0], 1);
    const Size count = builder.measure(in[1])[0];
    return {heavy(make::slice(y, 1, 0, count), 2), make::iota(builder, count), y};
  };
  const std::vector specs = {wide("x"), input_spec("count", DType::kI64, {})};
  const auto call = [&](int64_t count) {
    return NamedTensors{{"x", x_}, {"count", ints({}, {count})}};
  };
  EXPECT_EQ(agreed(specs, 3, build, {call(2), call(0), call(3)}, true),
            "matmul* measure slice* matmul* iota*");

  device_.needs_sizes = true;
  const BuiltModel model(specs, 3, build, on());
  EXPECT_EQ(model.run(call(2))[0].shape(), Dims({2, 2, 64}));
  EXPECT_EQ(model->placement().fallback, "the vulkan backend needs sizes that only a run tells");
}

TEST_F(Partitions, ControlFlowRunsOnTheCpuBetweenParts) {
  const auto finished = [](Builder& region, const Values& outputs) {
    for (const Value output : outputs) region.add_output("", output);
    return std::make_shared<const Graph>(region.finish());
  };
  const Build build = [&](Builder& builder, const Values& in) -> Values {
    const Value x = heavy(in[0], 1);
    Builder yes(&builder);
    Builder no(&builder);
    op::If choice{finished(yes, {yes.add_input("", x.type()) * 2})};
    choice.else_branch = finished(no, {no.add_input("", x.type())});
    const Value chosen = heavy(builder.add(choice, {in[1], x}), 2);
    Builder body(&builder);
    body.add_input("", {DType::kI64, {}});
    const Value go_on = body.add_input("", {DType::kBool, {}});
    const op::Loop loop{.body = finished(body, {go_on, body.add_input("", x.type()) + 1}),
                        .carried = 1};
    return {heavy(builder.add(loop, {make::size(builder, 3), in[1], chosen}), 3), x};
  };
  const std::vector specs = {wide("x"), input_spec("flag", DType::kBool, {})};
  const auto call = [&](int flag) {
    return NamedTensors{{"x", x_}, {"flag", ints({}, {flag}, DType::kBool)}};
  };
  EXPECT_EQ(agreed(specs, 2, build, {call(0), call(1)}), "matmul* if matmul* loop matmul*");
  expect_failure(Code::kUnsupported, "control flow",
                 [&] { BuiltModel(specs, 2, build, on(BackendKind::kVulkan, true)); });
}

TEST_F(Partitions, ADeviceThatNeedsSizesGetsAProgramForEach) {
  device_.needs_sizes = true;
  const auto build = [](Builder&, const Values& in) { return Values{heavy(in[0], 1)}; };
  const NamedTensors other = {{"x", Random(2).floats({1, 1, 64})}};
  EXPECT_EQ(agreed({wide("x")}, 1, build, {{{"x", x_}}, other, {{"x", x_}}}, true), "");
  EXPECT_EQ(device_.parts, 2);
}

TEST_F(Partitions, ABadIndexIsBlamedOnItsInputAndAProfileHasTheTraffic) {
  const auto build = [](Builder& builder, const Values& in) -> Values {
    const Value rows = builder.add(op::Gather{0}, {make::reshape(in[0], {2, 2}), in[1]});
    return {builder.add(op::Gather{1}, {rows, in[2]})};
  };
  const BuiltModel model(
      {input_spec("x", DType::kF32, {"4"}), input_spec("row", DType::kI64, {"1"}),
       input_spec("column", DType::kI64, {"1"})},
      1, build, on());
  const auto call = [](int64_t row, int64_t column) {
    return NamedTensors{{"x", floats({4}, {1, 2, 3, 4})},
                        {"row", ints({1}, {row})},
                        {"column", ints({1}, {column})}};
  };
  expect_failure(Code::kInvalidInput, "input \"row\"", [&] { model.run(call(5, 0)); });
  expect_failure(Code::kInvalidInput, "input \"column\"", [&] { model.run(call(0, 5)); });
  TensorList inputs;
  TensorList outputs;
  fill(inputs, call(1, 0));
  Report profile;
  model->run(inputs, outputs, nullptr, &profile);
  EXPECT_TRUE(identical(copy_of(outputs.entries()[0].tensor), floats({1, 1}, {3})));
  EXPECT_EQ(profile.count_on("vulkan"), 2U);
  EXPECT_EQ(profile.traffic.dispatches, 3U);
  EXPECT_EQ(profile.traffic.bytes_moved, 100U);
}

}  // namespace
}  // namespace twite::test

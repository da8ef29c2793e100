// The `auto` backend, with a fake device that is presented as hardware.

#include <cmath>
#include <cstdlib>
#include <cstring>

#include "base/os.h"
#include "runtime/fake_driver.h"
#include "support/failure.h"
#include "support/folder.h"
#include "support/tensors.h"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace twite::test {
namespace {

class AutoBackend : public FakeDriverTest {
 protected:
  static constexpr int64_t kSide = 256;

  // The model multiplies by the identity again and again, which the device knows to be a copy.
  AutoBackend() {
    device_.shortcut = [](const BindContext& shapes, const RunContext& context) {
      std::memcpy(context.outputs[0], context.inputs[0],
                  byte_size(DType::kF32, element_count(shapes.outputs[0])));
    };
    options_.cache_folder = folder_.path();
  }

  static Value slowly(Value x, int products) {
    std::vector<double> elements(kSide * kSide);
    for (size_t i = 0; i < elements.size(); i += kSide + 1) elements[i] = 1;
    const Value identity = make::constant(x.builder(), floats({kSide, kSide}, elements));
    for (int i = 0; i < products; ++i) x = make::matmul(x, identity);
    return x;
  }

  BuiltModel load(int products = 24) const {
    return {{input_spec("x", DType::kF32, {"n", "256"})},
            1,
            [=](Builder&, const Values& in) { return Values{slowly(in[0], products)}; },
            options_};
  }

  bool answers(const BuiltModel& model) const { return near(model.run({{"x", x_}})[0], x_); }

  Report chosen(const BuiltModel& model) const {
    EXPECT_TRUE(answers(model));
    model->await_backend();
    EXPECT_TRUE(answers(model));
    return model->placement();
  }

  void expect_choice(const char* backend, const std::string& words, int products = 24) const {
    const Report placement = chosen(load(products));
    EXPECT_EQ(placement.backend, backend) << placement.choice;
    EXPECT_NE(to_table(placement).find(words), std::string::npos) << placement.choice;
    EXPECT_EQ(placement.fallback, placement.backend == "cpu" ? placement.choice : "");
  }

  TemporaryFolder folder_;
  ModelOptions options_ = on(BackendKind::kAuto);
  Tensor x_ = Random(1).floats({8, kSide});
};

TEST_F(AutoBackend, TheCpuAnswersWhileADeviceIsTriedAndThenItsWeightsGo) {
  device_.hangs_at = Stage::kOpen;
  const BuiltModel model = load();
  model->await_backend();
  EXPECT_TRUE(answers(model));
  await_hang();
  EXPECT_TRUE(answers(model));
  EXPECT_EQ(model->placement().backend, "cpu");
  EXPECT_GE(model->placement().weight_bytes, 4U * kSide * kSide);
  CancelToken token;
  token.set_deadline(now_ns());
  expect_failure(Code::kTimedOut, "timed out", [&] { model->await_backend(&token); });

  device_.hangs_at = Stage::kNever;
  model->await_backend();
  EXPECT_EQ(model->placement().backend, "vulkan");
  EXPECT_EQ(model->placement().weight_bytes, 0U);
  const int runs = device_.runs;
  EXPECT_TRUE(answers(model));
  EXPECT_EQ(device_.runs, runs + 1);
  EXPECT_EQ(model.allocations_when_repeated({{"x", x_}}), 0);
}

TEST_F(AutoBackend, RejectsWhatIsSlowWrongBrokenOrSoftware) {
  options_.cache_folder = "";
  device_.error = 0.01F;
  expect_choice("cpu", "gives wrong numbers");
  device_.error = 0;
  device_.fails_at = Stage::kRun;
  expect_choice("cpu", "failed: the fake device was lost");
  device_.fails_at = Stage::kNever;
  options_.driver_timeout = 0.01;
  device_.hangs_at = Stage::kRun;
  expect_choice("cpu", "did not answer");
  device_.hangs_at = Stage::kNever;
  device_.delay_ms = 200;
  expect_choice("cpu", "against the cpu's", 1);
  device_.devices[0].kind = DeviceKind::kSoftware;
  const int opened = device_.opened;
  expect_choice("cpu", "is not hardware");
  EXPECT_EQ(device_.opened, opened);
}

TEST_F(AutoBackend, RemembersByModelDeviceAndDriver) {
  device_.error = 1;
  expect_choice("cpu", "wrong numbers");
  device_.error = 0;
  expect_choice("cpu", "as remembered");
  EXPECT_EQ(device_.opened, 1);
  expect_choice("vulkan", "auto chose vulkan", 25);
  device_.devices[0].driver = "driver 2";
  expect_choice("vulkan", "auto chose vulkan");
  expect_choice("vulkan", "as remembered");
  device_.error = 1;  // One that is remembered must still agree.
  expect_choice("cpu", "wrong numbers");
  device_.error = 0;
  device_.devices[0].name = "Another";
  expect_choice("vulkan", "auto chose vulkan");
}

TEST_F(AutoBackend, ADamagedMemoryIsIgnored) {
  for (const size_t kept : {0, 3, 20}) {
    device_.error = 1;
    expect_choice("cpu", "wrong numbers");
    const std::string name = *folder_.names().begin();
    folder_.write(name, file_text(folder_.path() + "/" + name).substr(0, kept));
    device_.error = 0;
    expect_choice("vulkan", "auto chose vulkan");
  }
}

TEST_F(AutoBackend, GoesBackToTheCpuWhenTheDeviceIsLostOrOverflows) {
  const BuiltModel lost = load();
  const BuiltModel overflowing = load();
  ASSERT_EQ(chosen(lost).backend, "vulkan");
  ASSERT_EQ(chosen(overflowing).backend, "vulkan");
  overflowing.run({{"x", floats({1, kSide}, std::vector<double>(kSide, NAN))}});
  EXPECT_EQ(overflowing->placement().backend, "vulkan");
  device_.error = INFINITY;
  EXPECT_TRUE(answers(overflowing));
  EXPECT_NE(overflowing->placement().fallback.find("an infinity"), std::string::npos);
  device_.fails_at = Stage::kRun;
  EXPECT_TRUE(answers(lost));
  EXPECT_EQ(lost->placement().fallback, "the fake device was lost");
}

TEST_F(AutoBackend, TriesAModelOnItsGrowingState) {
  device_.shortcut = nullptr;
  device_.error = 1;
  const auto build = [](Builder&, const Values& in) -> Values {
    const Value longer = make::concat(Values{in[1], in[0]}, 1);
    return {longer, make::reduce(longer, Reduction::kSum, {1})};
  };
  const BuiltModel model(
      {input_spec("x", DType::kF32, {"2", "n"}), input_spec("past", DType::kF32, {"2", "p"})}, 2,
      build, options_);
  const auto state = model->new_state(std::vector<StatePair>{{"past", "y0"}});
  model.run({{"x", floats({2, 1}, {1, 10})}}, state.get());
  model->await_backend();
  const std::string choice = model->placement().choice;
  EXPECT_NE(choice.find("output 0 is 2 for 1"), std::string::npos) << choice;
}

TEST_F(AutoBackend, ClosingInMidTrialNeitherWaitsNorCountsAgainstTheDevice) {
  options_.driver_timeout = INFINITY;
  for (const Stage stage : {Stage::kList, Stage::kOpen, Stage::kCompile, Stage::kRun}) {
    device_.hangs_at = stage;
    while (device_.hanging > 0) os::give_way();
    const BuiltModel model = load();
    EXPECT_TRUE(answers(model));
    await_hang();
  }
  device_.hangs_at = Stage::kNever;
  expect_choice("vulkan", "auto chose vulkan");
}

#ifndef _WIN32
TEST_F(AutoBackend, AForkedChildUsesTheCpuAndLeavesTheDriverAlone) {
  options_.cache_folder = "";
  std::unique_ptr<BuiltModel> adopted(new BuiltModel(load()));
  ASSERT_EQ(chosen(*adopted).backend, "vulkan");
  options_.backend = BackendKind::kVulkan;
  std::unique_ptr<BuiltModel> named(new BuiltModel(load()));
  EXPECT_TRUE(answers(*named));
  options_.backend = BackendKind::kAuto;
  device_.hangs_at = Stage::kOpen;
  std::unique_ptr<BuiltModel> choosing(new BuiltModel(load()));
  EXPECT_TRUE(answers(*choosing));
  await_hang();

  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    alarm(60);
    const int runs = device_.runs;
    bool well = true;
    for (auto* model : {&adopted, &named, &choosing}) {
      well = well && chosen(**model).fallback.ends_with("after a fork");
      model->reset();
    }
    _exit(well && !HasFailure() && device_.runs == runs && device_.kernels_alive == 2 ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(chosen(*adopted).backend, "vulkan");
}
#endif

}  // namespace
}  // namespace twite::test

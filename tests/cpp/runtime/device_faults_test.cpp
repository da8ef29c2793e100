// Choosing a device, and what happens when it fails or hangs.

#include <thread>

#include "doctor/diagnosis.h"
#include "runtime/fake_driver.h"
#include "support/failure.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

class DeviceFaults : public FakeDriverTest {
 protected:
  static BuiltModel doubler(const ModelOptions& options) {
    return {{input_spec("x", DType::kF32, {"n"})},
            1,
            [](Builder&, const Values& in) { return Values{in[0] * 2}; },
            options};
  }
  static void expect_doubles(const BuiltModel& model) {
    EXPECT_TRUE(identical(model.run({{"x", floats({2}, {1, 2})}})[0], floats({2}, {2, 4})));
  }
  static ModelOptions impatient() {
    ModelOptions options = on();
    options.driver_timeout = 0.01;
    return options;
  }

  static constexpr std::array kStages = {Stage::kList, Stage::kOpen, Stage::kCompile, Stage::kBind,
                                         Stage::kRun};
};

TEST_F(DeviceFaults, AtEachStageTheCpuAnswersAndSaysWhyUnlessStrict) {
  for (const Stage stage : kStages) {
    device_.fails_at = stage;
    const BuiltModel model = doubler(on());
    expect_doubles(model);
    const Report placement = model->placement();
    EXPECT_EQ(placement.backend, "cpu");
    EXPECT_EQ(placement.fallback, "the fake device was lost");
    EXPECT_EQ(placement.steps.at(0).fallback, placement.fallback);
    EXPECT_EQ(device_.kernels_alive, 0);
    expect_failure(Code::kUnsupported, "was lost",
                   [&] { expect_doubles(doubler(on(BackendKind::kVulkan, true))); });
  }
}

TEST_F(DeviceFaults, AtEachStageAHangEndsAtTheTimeout) {
  for (const Stage stage : kStages) {
    device_.hangs_at = stage;
    const BuiltModel model = doubler(impatient());
    expect_doubles(model);
    EXPECT_EQ(model->placement().fallback, "the fake driver did not answer in 0.01 s");
  }
}

TEST_F(DeviceFaults, CancellingAHungCallDoesNotGiveUpTheDevice) {
  const BuiltModel model = doubler(on());
  device_.hangs_at = Stage::kRun;
  CancelToken token;
  std::thread canceller([&] {
    await_hang();
    token.cancel();
  });
  TensorList inputs;
  TensorList outputs;
  fill(inputs, {{"x", floats({1}, {1})}});
  expect_failure(Code::kCancelled, "cancelled", [&] { model->run(inputs, outputs, &token); });
  canceller.join();
  device_.hangs_at = Stage::kNever;
  expect_doubles(model);
  EXPECT_EQ(model->placement().backend, "vulkan");
}

TEST_F(DeviceFaults, ConcurrentCallsAllGetTheAnswer) {
  const BuiltModel model = doubler(on());
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int call = 0; call < 200; ++call) {
        if (device_.runs >= 100) device_.fails_at = Stage::kRun;
        expect_doubles(model);
        model->placement();
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(model->placement().backend, "cpu");
  EXPECT_EQ(device_.kernels_alive, 0);
}

TEST_F(DeviceFaults, AStateGoesOnFromWhereTheDeviceLeftIt) {
  const auto build = [](Builder&, const Values& in) -> Values {
    const Value longer = make::concat(Values{in[1], in[0]}, 1);
    return {longer, make::reduce(longer, Reduction::kSum, {1})};
  };
  const BuiltModel model(
      {input_spec("x", DType::kF32, {"2", "n"}), input_spec("past", DType::kF32, {"2", "p"})}, 2,
      build, on());
  const auto state = model->new_state(std::vector<StatePair>{{"past", "y0"}});
  for (int step = 1; step <= 6; ++step) {
    if (step == 4) device_.fails_at = Stage::kRun;
    const Tensor sums = model.run({{"x", floats({2, 1}, {1, 10})}}, state.get())[0];
    EXPECT_TRUE(identical(sums, floats({2, 1}, {1.0 * step, 10.0 * step})));
    EXPECT_EQ(model->placement().backend, step < 4 ? "vulkan" : "cpu");
  }
}

TEST_F(DeviceFaults, ADeviceIsChosenByAPartOfItsNameAndHardwareFirst) {
  device_.devices = {{"soft", DeviceKind::kSoftware},
                     {"Big GPU", DeviceKind::kGpu},
                     {"Soft NPU", DeviceKind::kNpu}};
  const auto chosen = [](const char* name, BackendKind backend = BackendKind::kVulkan) {
    ModelOptions options = on(backend);
    options.device = name;
    const Report placement = doubler(options)->placement();
    return placement.device ? placement.device->name : placement.fallback;
  };
  EXPECT_EQ(chosen(""), "Big GPU");
  EXPECT_EQ(chosen("SOFT"), "Soft NPU");
  EXPECT_EQ(chosen("soft"), "soft");
  EXPECT_EQ(chosen("tpu"),
            "the vulkan backend has no device \"tpu\"; it has soft (software), Big GPU (gpu), Soft "
            "NPU (npu)");
  expect_failure(Code::kInvalidArgument, "choose vulkan",
                 [&] { chosen("gpu", BackendKind::kCpu); });
}

TEST_F(DeviceFaults, TheDoctorRunsEachDevice) {
  const auto finds = [](bool ok, const std::string& words) {
    const checkup::Findings findings = checkup::diagnose(impatient());
    EXPECT_EQ(findings.ok, ok) << words;
    EXPECT_NE(to_text(findings).find(words), std::string::npos) << to_text(findings);
  };
  finds(true, "Fake GPU (gpu), driver 1: works\n");
  device_.error = 0.01F;
  finds(false, "driver 1: fails: it gives wrong numbers");
  device_.error = 0;
  device_.fails_at = Stage::kList;
  finds(true, "absent: the fake device was lost\n              cure: plug it in");
  device_.fails_at = Stage::kRun;
  finds(false, "fails: the fake device was lost");
  device_.fails_at = Stage::kNever;
  for (const Stage stage : kStages) {
    device_.hangs_at = stage;
    finds(false, "fails: the fake driver did not answer");
  }
  device_.hangs_at = Stage::kNever;

  // As a DSP: only a convolution of bytes.
  device_.refuses = [](const Graph& graph, const Node&) {
    return graph.type(graph.inputs[0].value).dtype != DType::kU8;
  };
  finds(true, "driver 1: works");
  device_.refuses = [](const Graph&, const Node&) { return true; };
  finds(true, "driver 1: absent: it takes none");
}

}  // namespace
}  // namespace twite::test

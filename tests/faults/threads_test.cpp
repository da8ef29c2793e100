// Faults on the library's own threads, in starting them, and in what a process does only once.

#include <gtest/gtest.h>

#include <thread>

#include "capi/onnx_bytes.h"
#include "faults/process.h"
#include "faults/software_driver.h"
#include "faults/steps.h"
#include "faults/sweep.h"
#include "support/folder.h"

namespace twite::test {
namespace {

// Its weights are large enough to be mapped, and to be packed and multiplied by all threads.
TEST(FaultsOnThreads, InALoadAndARun) {
  constexpr int kWidth = 384;
  const TemporaryFolder folder;
  const std::string path = folder.write("net.onnx", onnx_bytes::perceptron(kWidth, 2));
  const auto scenario = [&](Trial& trial) {
    const auto model = load_in(trial, path, {.threads = 4});
    run_in(trial, model.get(), rows_of(8, kWidth));
  };
  sweep({Fault::kMemory, Fault::kRead}, scenario);
  sweep({Fault::kThread}, scenario, Process::kFresh);
}

TEST(FaultsOnThreads, InATrainingStep) {
  constexpr int kWidth = 128;
  const auto scenario = [&](Trial& trial) {
    const Model model = Network({kWidth}).dense(kWidth).build({.threads = 4, .lazy = true});
    const auto options = detail::make_options(TrainerOptions{.loss = Loss::kMse});
    const auto trainer =
        trial.make(twite_trainer_destroy, twite_trainer_create, model.handle(), options.get());
    const Tensors batch = rows_of(128, kWidth);
    for (int step = 0; step < 2; ++step) {
      double loss = 0;
      trial.call(twite_trainer_step, trainer.get(), batch.handle(), batch.handle(), nullptr, &loss);
      trial.note(loss);
    }
  };
  sweep({Fault::kThread}, scenario, Process::kFresh);
}

TEST(FaultsOnThreads, InTheFirstCallsOfAProcess) {
  const std::string file = onnx_bytes::perceptron(96, 2);
  const auto scenario = [&](Trial& trial) {
    const auto options = detail::make_options(Options{.threads = 2});
    const auto model = trial.make(twite_model_destroy, twite_model_load_memory, file.data(),
                                  file.size(), options.get());
    run_in(trial, model.get(), rows_of(64, 96));
  };
  sweep({Fault::kMemory, Fault::kThread}, scenario, Process::kFresh);
}

// `auto` has a thread, which asks the driver on another. The CPU answers whatever becomes of them.
TEST(FaultsOnThreads, InTryingAccelerators) {
  const std::string file = onnx_bytes::perceptron(4, 1);
  sweep({Fault::kMemory, Fault::kThread}, [&](Trial& trial) {
    const auto options = detail::make_options(Options{.threads = 1, .backend = Backend::kAuto});
    use_software_driver(options.get());
    const auto model = trial.make(twite_model_destroy, twite_model_load_memory, file.data(),
                                  file.size(), options.get());
    for (const int rows : {2, 3}) {
      run_in(trial, model.get(), rows_of(rows));
      trial.call(twite_model_await_backend, model.get(), nullptr);
    }
  });
}

// glibc ends the process if it has no memory to note a thread_local's destructor.
TEST(FaultsOnThreads, TheFirstErrorOfAThreadNeedsNoMemory) {
  const auto fail_once = [] {
    twite_tensors* tensors = nullptr;
    twite_status status = TWITE_OK;
    plan_fault(Fault::kMemory, 0, true);
    {
      const Exposure exposure;
      status = twite_tensors_create(&tensors);
    }
    EXPECT_EQ(status, TWITE_ERROR_OUT_OF_MEMORY);
    EXPECT_STREQ(twite_last_error(), "out of memory");
  };
  EXPECT_EQ(in_child([&] { std::thread(fail_once).join(); }), "");
}

}  // namespace
}  // namespace twite::test

// Faults in loading, running and converting a model.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>

#include "faults/steps.h"
#include "faults/sweep.h"
#include "support/folder.h"

namespace twite::test {
namespace {

class FaultsInFormat : public testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(, FaultsInFormat,
                         testing::Values("conv.onnx", "int8.tflite", "linear.pt2", "linear.pte",
                                         "xnnpack.pte", "caffe2"),
                         [](const auto& run) {
                           std::string name = run.param;
                           std::ranges::replace(name, '.', '_');
                           return name;
                         });

TEST_P(FaultsInFormat, LoadAndRun) {
  sweep(kReadingFaults, [](Trial& trial) {
    const auto model = load_in(trial, model_path(GetParam()));
    trial.note(model.get());
    for (const int rows : {2, 3}) run_in(trial, model.get(), rows_of(rows));
  });
}

TEST(Faults, InALazyModelsFirstRun) {
  sweep(kReadingFaults, [](Trial& trial) {
    for (const char* name : {"linear.pte", "xnnpack.pte"}) {
      const auto model = load_in(trial, model_path(name), {.threads = 1, .lazy = true});
      run_in(trial, model.get(), rows_of(2));
    }
  });
}

TEST(Faults, InALoadFromADescriptor) {
  const std::string path = model_path("linear.pt2");
  const auto bytes = std::ssize(file_text(path));
  const int fd = open(path.c_str(), O_RDONLY);
  sweep({Fault::kMemory, Fault::kRead, Fault::kStatus, Fault::kInterruption}, [&](Trial& trial) {
    const auto model = trial.make(twite_model_destroy, twite_model_load_fd, fd, 0, bytes,
                                  detail::make_options(Options{.threads = 1}).get());
    run_in(trial, model.get(), rows_of(2));
  });
  close(fd);
}

TEST(Faults, InWeightsFromAResolver) {
  const auto resolve = [](const char*, twite_data_file* file, void* weights) {
    const auto& bytes = *static_cast<const std::string*>(weights);
    return twite_data_file_set_memory(file, bytes.data(), bytes.size());
  };
  sweep({Fault::kMemory}, [&](Trial& trial) {
    const std::string file = file_text(model_path("linear.pte"));
    std::string weights = file_text(model_path("linear.ptd"));
    const auto options = trial.make(twite_options_destroy, twite_options_create);
    trial.call(twite_options_set_threads, options.get(), 1);
    trial.call(twite_options_set_data_resolver, options.get(), +resolve, &weights);
    const auto model = trial.make(twite_model_destroy, twite_model_load_memory, file.data(),
                                  file.size(), options.get());
    run_in(trial, model.get(), rows_of(2));
  });
}

// The loop makes more trips, and the data gives other sizes, from call to call.
TEST(Faults, InLoopsBranchesAndSizesFromData) {
  sweep({Fault::kMemory}, [](Trial& trial) {
    const auto model = load_in(trial, model_path("control.onnx"));
    for (const int rows : {1, 5, 2}) run_in(trial, model.get(), rows_of(rows));
  });
}

// A call that fails must not advance the state, and one that is made again must not do so twice.
TEST(Faults, InAGrowingStateWithAProfile) {
  sweep({Fault::kMemory}, [](Trial& trial) {
    const auto model = load_in(trial, model_path("cache.onnx"), {.threads = 1, .lazy = true});
    const auto state =
        trial.make(twite_state_destroy, twite_state_create, model.get(), nullptr, nullptr, 0);
    const auto report = trial.make(twite_report_destroy, twite_report_create);
    const auto options = trial.make(twite_run_options_destroy, twite_run_options_create);
    trial.call(twite_run_options_set_state, options.get(), state.get());
    for (const int rows : {2, 1, 40}) run_in(trial, model.get(), rows_of(rows), options.get());

    const Tensors held;
    trial.call(twite_state_get, state.get(), "past_0", held.handle());
    trial.note(held);
    trial.call(twite_state_reset, state.get());
    trial.call(twite_state_set, state.get(), held.handle());
    trial.call(twite_run_options_set_profile, options.get(), report.get());
    for (const int rows : {1, 1}) run_in(trial, model.get(), rows_of(rows), options.get());
    trial.call(twite_model_get_placement, model.get(), report.get());
  });
}

class FaultsInExport : public testing::Test {
 protected:
  void empty_folder() const {
    for (const auto& file : files_in(folder_.path())) {
      std::remove((folder_.path() + '/' + file.first).c_str());
    }
  }

  static Model open(const char* name) {
    return Model::load(model_path(name), {.threads = 1, .lazy = true});
  }

  TemporaryFolder folder_;
  std::string path_ = folder_.path() + "/net.onnx";
};

TEST_F(FaultsInExport, OverAnOlderFile) {
  sweep(kWritingFaults, [&](Trial& trial) {
    empty_folder();
    folder_.write("net.onnx", file_text(model_path("cache.onnx")));
    trial.save(folder_.path(), twite_model_export, open("linear.pte").handle(), path_.c_str());
  });
}

// The old model with the new weights would load, and answer wrongly.
TEST_F(FaultsInExport, OfAModelAndItsWeights) {
  const std::string old_weights = "the old weights";
  for (const bool replaces : {true, false}) {
    sweep(kWritingFaults, [&](Trial& trial) {
      empty_folder();
      if (replaces) {
        folder_.write("net.onnx", file_text(model_path("cache.onnx")));
        folder_.write("net.onnx.data", old_weights);
      }
      const Model model = open("wide.onnx");
      const auto options = detail::make_options(ExportOptions{.external_data = true});
      const auto write = [&] {
        return twite_model_export_with_options(model.handle(), path_.c_str(), options.get());
      };
      if (replaces && trial.lasts(Fault::kRename) && !trial.attempt(write)) {
        // The old weights cannot be put back.
        const auto files = files_in(folder_.path());
        Trial::require(files.size() == 1 || files.at("net.onnx.data") == old_weights,
                       "the old model has the new weights");
      }
      trial.save(folder_.path(), write);
      Trial::require(files_in(folder_.path()).size() == 2, "the weights have no file");
    });
  }
}

TEST_F(FaultsInExport, NeverLetItReplaceAnotherFormat) {
  sweep(kReadingFaults, [&](Trial& trial) {
    const std::string other = file_text(model_path("int8.tflite"));
    folder_.write("net.onnx", other);
    const Model model = open("cache.onnx");
    trial.expect_refusal(TWITE_ERROR_INVALID_ARGUMENT,
                         [&] { return twite_model_export(model.handle(), path_.c_str()); });
    Trial::require(file_text(path_) == other, "the other model is gone");
  });
}

TEST_F(FaultsInExport, OfACalibratedModel) {
  sweep({Fault::kMemory}, [&](Trial& trial) {
    empty_folder();
    const auto options =
        trial.make(twite_quantizer_options_destroy, twite_quantizer_options_create);
    trial.call(twite_quantizer_options_set_mode, options.get(), TWITE_QUANTIZER_MODE_STATIC);
    const auto quantizer = trial.make(twite_quantizer_destroy, twite_quantizer_create,
                                      open("wide.onnx").handle(), options.get(), nullptr);
    trial.call(twite_quantizer_calibrate, quantizer.get(), rows_of(3).handle(), nullptr);
    trial.save(folder_.path(), twite_quantizer_export, quantizer.get(), path_.c_str(), nullptr);
  });
}

TEST_F(FaultsInExport, OfAQuantizedModelNeverReplaceTheFloatOne) {
  const std::string quantized = folder_.path() + "/int8.onnx";
  sweep(kWritingFaults, [&](Trial& trial) {
    empty_folder();
    const std::string original = file_text(model_path("wide.onnx"));
    const Model model = Model::load(folder_.write("net.onnx", original), {.lazy = true});
    const auto quantizer = trial.make(twite_quantizer_destroy, twite_quantizer_create,
                                      model.handle(), nullptr, nullptr);
    trial.expect_refusal(TWITE_ERROR_INVALID_ARGUMENT, [&] {
      return twite_quantizer_export(quantizer.get(), path_.c_str(), nullptr);
    });
    Trial::require(file_text(path_) == original, "the float model is gone");
    trial.save(folder_.path(), twite_quantizer_export, quantizer.get(), quantized.c_str(), nullptr);
  });
}

}  // namespace
}  // namespace twite::test

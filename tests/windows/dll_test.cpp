// twite.dll as a host meets it: its paths, its threads, unloading it, and the end of the process.

#include <gtest/gtest.h>
#include <windows.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "capi/onnx_bytes.h"
#include "twite/twite.hpp"

namespace {

namespace fs = std::filesystem;

// Enough work for a second thread to be worth starting.
constexpr int64_t kShape[] = {512, 128};
std::string wide_model() { return onnx_bytes::perceptron(kShape[1], 2); }
std::vector<float> wide_input() { return std::vector<float>(kShape[0] * kShape[1], 0.5F); }

class Dll : public testing::Test {
 protected:
  // A library that stays loaded keeps its file, so each test's folder is cleared at its next run.
  void SetUp() override {
    fs::remove_all(folder_);
    fs::create_directories(folder_);
  }

  // A copy under another name, which the program does not hold as it holds twite.dll.
  fs::path copy_library() const {
    std::wstring original(MAX_PATH, L'\0');
    original.resize(GetModuleFileNameW(GetModuleHandleW(L"twite.dll"), original.data(), MAX_PATH));
    const fs::path copy = folder_ / L"копия.dll";
    fs::copy_file(original, copy);
    return copy;
  }

  const fs::path folder_ = fs::temp_directory_path() / L"twite ø猫🐦" /
                           testing::UnitTest::GetInstance()->current_test_info()->name();
};

#define FUNCTION(library, name) \
  reinterpret_cast<decltype(&(name))>(reinterpret_cast<void (*)()>(GetProcAddress(library, #name)))

TEST_F(Dll, TakesPathsAsUtf8) {
  std::ofstream(folder_ / L"modèle.onnx", std::ios::binary) << onnx_bytes::binary("Sub");
  twite::Model::load(folder_.string() + "/modèle.onnx").export_to(folder_.string() + "\\模型.onnx");
  EXPECT_TRUE(fs::exists(folder_ / L"模型.onnx"));

  twite::Tensors inputs;
  inputs.set("a", std::vector<float>{5, 4, 3}, {1, 3});
  inputs.set("b", std::vector<float>{1, 2, 3}, {1, 3});
  const twite::Tensors outputs = twite::Model::load(folder_.string() + "/模型.onnx").run(inputs);
  EXPECT_EQ(outputs[0].values<float>().to_vector(), (std::vector<float>{4, 2, 0}));

  twite_model* model = nullptr;
  EXPECT_EQ(twite_model_load("無い.onnx", nullptr, &model), TWITE_ERROR_FILE);
  EXPECT_STREQ(twite_last_error(), "cannot open \"無い.onnx\": no such file");
}

TEST_F(Dll, UnloadsUnderAThreadThatHadAnError) {
  const fs::path copy = copy_library();
  for (int round = 0; round < 20; ++round) {
    const HMODULE library = LoadLibraryW(copy.c_str());
    ASSERT_NE(library, nullptr) << GetLastError();
    const auto fail = [&] {
      EXPECT_EQ(FUNCTION(library, twite_tensors_clear)(nullptr), TWITE_ERROR_INVALID_ARGUMENT);
      EXPECT_STREQ(FUNCTION(library, twite_last_error)(), "the argument `tensors` is NULL");
    };
    fail();
    std::thread(fail).join();
    std::promise<void> failed;
    std::promise<void> unloaded;
    std::thread outliving([&] {
      fail();
      failed.set_value();
      unloaded.get_future().wait();
    });
    failed.get_future().wait();
    EXPECT_TRUE(FreeLibrary(library));
    EXPECT_EQ(GetModuleHandleW(copy.c_str()), nullptr);
    unloaded.set_value();
    outliving.join();
  }
}

TEST_F(Dll, StaysLoadedOnceItHasThreads) {
  const fs::path copy = copy_library();
  const HMODULE library = LoadLibraryW(copy.c_str());
  ASSERT_NE(library, nullptr) << GetLastError();
  const std::string file = wide_model();
  const std::vector<float> x = wide_input();
  twite_options* options = nullptr;
  twite_model* model = nullptr;
  twite_tensors* inputs = nullptr;
  twite_tensors* outputs = nullptr;
  FUNCTION(library, twite_options_create)(&options);
  FUNCTION(library, twite_options_set_threads)(options, 2);
  FUNCTION(library, twite_model_load_memory)(file.data(), file.size(), options, &model);
  FUNCTION(library, twite_tensors_create)(&inputs);
  FUNCTION(library, twite_tensors_create)(&outputs);
  const auto set = FUNCTION(library, twite_tensors_set);
  set(inputs, "x", TWITE_DTYPE_FLOAT32, kShape, 2, x.data(), x.size() * sizeof(float));
  EXPECT_EQ(FUNCTION(library, twite_model_run)(model, inputs, outputs, nullptr), TWITE_OK);
  FUNCTION(library, twite_tensors_destroy)(outputs);
  FUNCTION(library, twite_tensors_destroy)(inputs);
  FUNCTION(library, twite_model_destroy)(model);
  FUNCTION(library, twite_options_destroy)(options);

  EXPECT_TRUE(FreeLibrary(library));
  EXPECT_EQ(GetModuleHandleW(copy.c_str()), library);
}

constexpr int kOwnStatus = 7;

[[noreturn]] void exit_amid_calls(int callers) {
  static std::atomic<int> runs = 0;
  const auto call = [](bool for_ever) {
    const std::string file = wide_model();
    const twite::Model model = twite::Model::load_memory(file.data(), file.size(), {.threads = 4});
    twite::Tensors inputs;
    inputs.set("x", wide_input(), {kShape[0], kShape[1]});
    do {
      model.run(inputs);
      twite_tensors_clear(nullptr);
      ++runs;
    } while (for_ever);
  };
  call(false);
  for (int i = 0; i < callers; ++i) std::thread(call, true).detach();
  while (runs < 10 * callers) std::this_thread::yield();
  ExitProcess(kOwnStatus);
}

TEST(DllDeathTest, TheProcessEndsWithIdleWorkersAndAmidCalls) {
  EXPECT_EXIT(exit_amid_calls(0), testing::ExitedWithCode(kOwnStatus), "");
  EXPECT_EXIT(exit_amid_calls(3), testing::ExitedWithCode(kOwnStatus), "");
}

}  // namespace

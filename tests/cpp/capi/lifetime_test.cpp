// Threads, closing, files that change and memory, through the public interface.

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "base/memory.h"
#include "capi/onnx_bytes.h"
#include "support/allocations.h"
#include "support/folder.h"
#include "support/handles.h"
#include "twite/twite.hpp"

namespace {

using twite::test::heap_allocations;
using twite::test::heap_blocks_live;
using Floats = std::vector<float>;

twite::Model load_bytes(const std::string& file, const twite::Options& options = {}) {
  return twite::Model::load_memory(file.data(), file.size(), options);
}

twite::Tensors batch(int64_t rows, int64_t width) {
  Floats x(static_cast<size_t>(rows * width));
  for (size_t i = 0; i < x.size(); ++i) x[i] = std::cos(static_cast<float>(i + rows));
  twite::Tensors inputs;
  inputs.set("x", x, {rows, width});
  return inputs;
}

Floats run(const twite::Model& model, const twite::Tensors& inputs) {
  const twite::Tensors outputs = model.run(inputs);
  return outputs[0].values<float>().to_vector();
}

TEST(Lifetime, EightThreadsGiveTheSerialResults) {
  constexpr int kWidth = 64;
  const twite::Model model = load_bytes(onnx_bytes::perceptron(kWidth, 3), {.threads = 2});
  std::vector<twite::Tensors> inputs;
  std::vector<Floats> serial;
  for (const int rows : {1, 7, 64, 200}) {
    serial.push_back(run(model, inputs.emplace_back(batch(rows, kWidth))));
  }
  std::vector<std::thread> callers;
  callers.reserve(8);
  for (size_t caller = 0; caller < 8; ++caller) {
    callers.emplace_back([&, caller] {
      for (size_t i = caller; i < caller + 12; ++i) {
        EXPECT_TRUE(run(model, inputs[i % 4]) == serial[i % 4]);
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
}

// A call that would never end, in a thread of its own.
class EndlessCall {
 public:
  EndlessCall(const twite_model* model, const twite_run_options* options) {
    twite::set_limit(twite::Limit::kLoopTrips, INT64_MAX);
    inputs_.set("trips", std::vector<int64_t>{INT64_MAX}, {});
    // The loop's first buffer shows that the call is under way.
    const uint64_t before = twite::buffers_allocated();
    thread_ = std::thread([=, this] {
      status_ = twite_model_run(model, inputs_.handle(), outputs_.handle(), options);
      message_ = twite_last_error();
    });
    while (twite::buffers_allocated() == before && status_ == TWITE_OK) std::this_thread::yield();
  }

  void expect_cancelled(const char* words) {
    thread_.join();
    twite::set_limit(twite::Limit::kLoopTrips, 0);
    EXPECT_EQ(status_, TWITE_ERROR_CANCELLED);
    EXPECT_NE(message_.find(words), std::string::npos) << message_;
  }

 private:
  twite::Tensors inputs_ = batch(1, 3);
  twite::Tensors outputs_;
  std::atomic<twite_status> status_ = TWITE_OK;
  std::string message_;
  std::thread thread_;
};

TEST(Lifetime, DestroyingAModelCancelsItsRunAndWaits) {
  const std::string file = onnx_bytes::idle_loop();
  for (int round = 0; round < 10; ++round) {
    twite_model* model = nullptr;
    ASSERT_EQ(twite_model_load_memory(file.data(), file.size(), nullptr, &model), TWITE_OK)
        << twite_last_error();
    EndlessCall call(model, nullptr);
    twite_model_destroy(model);
    call.expect_cancelled("its model was closed");
  }
}

TEST(Lifetime, ATokenStopsOneRunAndNoOther) {
  const twite::Model model = load_bytes(onnx_bytes::idle_loop());
  twite::Tensors brief = batch(1, 3);
  brief.set("trips", std::vector<int64_t>{2}, {});
  const Floats expected = brief["x"].values<float>().to_vector();
  twite::CancelToken token;
  twite::RunOptions options;
  EndlessCall call(model.handle(), options.set_cancel_token(token).handle());
  EXPECT_EQ(run(model, brief), expected);
  token.cancel();
  call.expect_cancelled("the call was cancelled");
  EXPECT_EQ(run(model, brief), expected);
}

TEST(Lifetime, ALoadedModelKeepsAnsweringWhenItsFileIsReplaced) {
  const twite::test::TemporaryFolder folder;
  const std::string file = onnx_bytes::perceptron(64, 2);
  const std::string path = folder.write("net.onnx", file);
  const Floats expected = run(load_bytes(file), batch(5, 64));

  const twite::Model lazy = twite::Model::load(path, {.lazy = true});
  twite::test::put_text(path, file);
  EXPECT_EQ(run(lazy, batch(5, 64)), expected);

  const twite::Model loaded = twite::Model::load(path);
  const twite::Model unread = twite::Model::load(path, {.lazy = true});
  folder.write("net.onnx", "cut short");
  EXPECT_EQ(run(loaded, batch(5, 64)), expected);
  try {
    run(unread, batch(5, 64));
    ADD_FAILURE() << "weights were read from a file that has changed";
  } catch (const twite::Error& error) {
    EXPECT_EQ(error.code(), twite::Status::kFile) << error.what();
  }
}

class Heap : public testing::Test {
 protected:
  void SetUp() override {
    if (!twite::test::heap_is_watched()) GTEST_SKIP() << "the heap is not watched in this build";
  }
};

TEST_F(Heap, AHundredThousandRunsAllocateNothing) {
  const twite::Model model = load_bytes(onnx_bytes::perceptron(4, 2));
  const twite::Tensors inputs = batch(1, 4);
  twite::Tensors outputs;
  model.run(inputs, outputs);
  const int64_t allocations = heap_allocations();
  const uint64_t buffers = twite::buffers_allocated();
  for (int i = 0; i < 100'000; ++i) model.run(inputs, outputs);
  EXPECT_EQ(heap_allocations(), allocations);
  EXPECT_EQ(twite::buffers_allocated(), buffers);
}

TEST_F(Heap, RunsOfChangingSizesDoNotGrow) {
  const twite::Model model = load_bytes(onnx_bytes::perceptron(4, 2), {.threads = 1});
  const auto sweep = [&] {
    for (int rows = 1; rows <= 100; ++rows) run(model, batch(rows, 4));
    return std::pair(heap_blocks_live(), twite::memory_in_use());
  };
  const auto first = sweep();
  const auto second = sweep();
  EXPECT_EQ(second, first);
}

TEST_F(Heap, TwoHundredReloadsLeaveNothingBehind) {
  const twite::test::TemporaryFolder folder;
  const std::string path = folder.write("net.onnx", onnx_bytes::perceptron(32, 2));
  const auto reload = [&] {
    run(twite::Model::load(path), batch(3, 32));
    return std::pair(heap_blocks_live(), twite::memory_in_use());
  };
  const auto first = reload();
  const intptr_t files = twite::test::open_files_mark();
  for (int i = 2; i < 200; ++i) reload();
  const auto last = reload();
  EXPECT_EQ(last, first);
  EXPECT_EQ(twite::test::open_files_mark(), files);
}

TEST_F(Heap, AnyAllocationMayFail) {
  const std::string file = onnx_bytes::perceptron(4, 2);
  const twite::Tensors inputs = batch(2, 4);
  const Floats expected = run(load_bytes(file), inputs);
  const uint64_t memory = twite::memory_in_use();
  bool reached = true;
  for (int64_t index = 0; reached; ++index) {
    twite_model* model = nullptr;
    twite::Tensors outputs;
    const auto attempt = [&] {
      const twite_status loaded =
          model ? TWITE_OK : twite_model_load_memory(file.data(), file.size(), nullptr, &model);
      return loaded != TWITE_OK
                 ? loaded
                 : twite_model_run(model, inputs.handle(), outputs.handle(), nullptr);
    };
    twite_status status = TWITE_OK;
    {
      const twite::test::FailingAllocation failing(index);
      status = attempt();
      reached = failing.happened();
    }
    if (status != TWITE_OK) {
      ASSERT_EQ(status, TWITE_ERROR_OUT_OF_MEMORY) << index << ": " << twite_last_error();
      ASSERT_EQ(attempt(), TWITE_OK) << index << ": " << twite_last_error();
    }
    ASSERT_EQ(outputs[0].values<float>().to_vector(), expected) << index;
    twite_model_destroy(model);
  }
  EXPECT_EQ(twite::memory_in_use(), memory);
}

}  // namespace

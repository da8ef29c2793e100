// Many threads on one model, through the public interface. `make tsan` looks for races in these.

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <functional>
#include <optional>
#include <thread>

#include "capi/onnx_bytes.h"
#include "support/folder.h"
#include "twite/twite.hpp"

namespace {

class Concurrency : public testing::Test {
 protected:
  // Some of these runs end only when they are stopped.
  Concurrency() { twite::set_limit(twite::Limit::kLoopTrips, INT64_MAX); }
  ~Concurrency() override { twite_set_limit(TWITE_LIMIT_LOOP_TRIPS, 0); }

  using Values = std::vector<float>;
  static constexpr int kWidth = 96;  // Enough for a product to be shared among threads.

  // Starts each job on a thread of its own, all at one moment, and waits for them.
  static void together(const std::vector<std::function<void()>>& jobs) {
    std::atomic<size_t> waiting = jobs.size();
    std::vector<std::thread> threads;
    for (const auto& job : jobs) {
      threads.emplace_back([&waiting, &job] {
        for (--waiting; waiting > 0;) std::this_thread::yield();
        EXPECT_NO_THROW(job());
      });
    }
    for (std::thread& thread : threads) thread.join();
  }

  static twite::Model open(const std::string& file, bool lazy = false) {
    return twite::Model::load_memory(file.data(), file.size(), {.threads = 3, .lazy = lazy});
  }

  static twite::Tensors rows(int64_t count, int64_t width = kWidth) {
    Values x(static_cast<size_t>(count * width));
    for (size_t i = 0; i < x.size(); ++i) x[i] = std::sin(static_cast<float>(i + count));
    twite::Tensors inputs;
    inputs.set("x", x, {count, width});
    return inputs;
  }

  static Values flat(const twite::Tensors& tensors) {
    Values all;
    for (const twite::TensorView tensor : tensors) {
      for (const float value : tensor.values<float>()) all.push_back(value);
    }
    return all;
  }

  // For onnx_bytes::idle_loop().
  static twite::Tensors trips(int64_t count) {
    twite::Tensors inputs = rows(1, 3);
    inputs.set("trips", std::vector<int64_t>{count}, {});
    return inputs;
  }

  static twite_status status_of_run(const twite_model* model, const twite::Tensors& inputs,
                                    const twite_run_options* options = nullptr) {
    const twite::Tensors outputs;
    return twite_model_run(model, inputs.handle(), outputs.handle(), options);
  }

  std::string net_ = onnx_bytes::perceptron(kWidth, 2);
  twite::test::TemporaryFolder folder_;
};

// The first calls race to compile it.
TEST_F(Concurrency, EveryKindOfCallSharesALazyModel) {
  const Values expected = flat(open(net_).run(rows(40)));
  const twite::Model model = open(net_, true);
  const auto run = [&] { EXPECT_EQ(flat(model.run(rows(40))), expected); };
  const auto profile = [&] {
    twite::Tensors outputs;
    EXPECT_FALSE(model.profile(rows(40), outputs).steps.empty());
    EXPECT_EQ(flat(outputs), expected);
  };
  const auto refuse = [&] {
    EXPECT_EQ(status_of_run(model.handle(), rows(1, 5)), TWITE_ERROR_INVALID_INPUT);
    EXPECT_NE(std::string(twite_last_error()).find("[1, 5]"), std::string::npos);
  };
  const auto convert = [&] {
    model.export_to(folder_.path() + "/net.onnx");
    EXPECT_EQ(flat(twite::Model::load(folder_.path() + "/net.onnx").run(rows(40))), expected);
  };
  together({run, run, profile, refuse, convert, [&] { model.placement(); }});
}

// They race to compile the model for their pair, too.
TEST_F(Concurrency, EachThreadHasAStateOfItsOwn) {
  const twite::Model model = open(onnx_bytes::binary("Add"));
  const auto count_by = [&](float step) {
    return [&model, step] {
      twite::State state = model.new_state({{"a", "y"}});
      twite::Tensors inputs;
      inputs.set("b", Values(3, step), {1, 3});
      for (int call = 0; call < 20; ++call) model.run(inputs, state);
      EXPECT_EQ(flat(state.get("a")), Values(3, 20 * step));
    };
  };
  together({count_by(1), count_by(2), count_by(3), count_by(4)});
}

// The token may come at any moment: before the call, in its compile, or among the pool's tasks.
TEST_F(Concurrency, ACancelledCallSpoilsNoOther) {
  const twite::Tensors inputs = rows(40);
  const Values expected = flat(open(net_).run(inputs));
  for (const int calls_before : {0, 1, 3}) {
    const twite::Model model = open(net_, true);
    twite::CancelToken token;
    twite::RunOptions options;
    options.set_cancel_token(token);
    const auto until_cancelled = [&] {
      twite_status status = TWITE_OK;
      while (status == TWITE_OK) status = status_of_run(model.handle(), inputs, options.handle());
      EXPECT_EQ(status, TWITE_ERROR_CANCELLED);
    };
    const auto cancel = [&] {
      for (int call = 0; call < calls_before; ++call) EXPECT_EQ(flat(model.run(inputs)), expected);
      token.cancel();
      EXPECT_EQ(flat(model.run(inputs)), expected);
    };
    together({until_cancelled, until_cancelled, cancel});
  }
}

TEST_F(Concurrency, ADeadlineFromAnotherThreadEndsAllRunsUnderIt) {
  const twite::Model model = open(onnx_bytes::idle_loop());
  twite::CancelToken token;
  twite::RunOptions options;
  options.set_cancel_token(token);
  const auto endless = [&] {
    EXPECT_EQ(status_of_run(model.handle(), trips(INT64_MAX), options.handle()),
              TWITE_ERROR_TIMED_OUT);
  };
  together({endless, endless, [&] { token.set_timeout(0.01); }});
  EXPECT_EQ(status_of_run(model.handle(), trips(2)), TWITE_OK);
}

// Each run has a state, which outlives the model. One that is in use shows that its run has begun.
TEST_F(Concurrency, ClosingEndsSeveralRunsAtOnce) {
  std::optional<twite::Model> model = open(onnx_bytes::idle_loop());
  const twite::Tensors inputs = trips(INT64_MAX);
  std::vector<twite::State> states;
  std::vector<std::thread> callers;
  for (int caller = 0; caller < 3; ++caller) {
    twite::State& state = states.emplace_back(model->new_state());
    twite::RunOptions options;
    options.set_state(state);
    callers.emplace_back([&inputs, handle = model->handle(), own = std::move(options)] {
      twite_status status = TWITE_ERROR_INVALID_ARGUMENT;  // While the state is being reset.
      while (status == TWITE_ERROR_INVALID_ARGUMENT) {
        status = status_of_run(handle, inputs, own.handle());
      }
      EXPECT_EQ(status, TWITE_ERROR_CANCELLED);
    });
    while (twite_state_reset(state.handle()) == TWITE_OK) std::this_thread::yield();
  }
  model.reset();
  for (std::thread& caller : callers) caller.join();
  for (twite::State& state : states) state.reset();
}

TEST_F(Concurrency, ClosingWaitsForAnExport) {
  const std::string large = onnx_bytes::perceptron(512, 2);
  std::optional<twite::Model> model =
      twite::Model::load_lent_memory(large.data(), large.size(), {.lazy = true});
  const std::string path = folder_.path() + "/net.onnx";
  std::atomic<bool> returned = false;
  std::thread exporter([&path, &returned, handle = model->handle()] {
    EXPECT_EQ(twite_model_export(handle, path.c_str()), TWITE_OK) << twite_last_error();
    returned = true;
  });
  while (folder_.names().empty() && !returned) std::this_thread::yield();
  model.reset();
  EXPECT_EQ(folder_.names(), twite::test::FileNames{"net.onnx"});
  exporter.join();
}

// The frozen layer's packed weights are shared by the model and both trainers.
TEST_F(Concurrency, TrainingBesideInferenceChangesNeither) {
  const twite::Tensors data = rows(48);
  const twite::TrainerOptions options{.loss = twite::Loss::kMse, .trainable = {"w1"}};
  const twite::FitOptions fit{.epochs = 2, .batch_size = 24};
  const Values answers = flat(open(net_).run(data));
  twite::Trainer alone(open(net_), options);
  alone.fit(data, data, fit);
  const Values learned = flat(alone.weights());

  const twite::Model model = open(net_, true);
  twite::Trainer watched(model, options);
  const auto learn = [&](twite::Trainer& trainer) {
    trainer.fit(data, data, fit);
    EXPECT_EQ(flat(trainer.weights()), learned);
  };
  const auto learn_apart = [&] {
    twite::Trainer own(model, options);
    learn(own);
  };
  const auto infer = [&] {
    for (int call = 0; call < 3; ++call) EXPECT_EQ(flat(model.run(data)), answers);
  };
  const auto watch = [&] {
    watched.save(folder_.path() + "/checkpoint");
    watched.export_to(folder_.path() + "/tuned.onnx");
    EXPECT_EQ(flat(watched.snapshot().run(data)).size(), answers.size());
    EXPECT_GT(watched.evaluate(data, data).loss, 0);
  };
  const auto play = [&] {
    twite::Agent agent =
        twite::Agent::dqn(model, {.batch_size = 2, .warmup_steps = 1, .update_every = 1});
    const Values seen(kWidth, 1);
    for (int step = 0; step < 3; ++step) agent.observe(seen, 0, twite::Outcome::terminated(1));
    EXPECT_GT(agent.updates(), 0);
  };
  together({[&] { learn(watched); }, learn_apart, infer, infer, watch, play});
}

}  // namespace

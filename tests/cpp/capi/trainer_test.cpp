// Trainers through twite.hpp: the wrapper, the heap and threads. tests/python has the numbers.

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "support/allocations.h"
#include "support/folder.h"
#include "twite/twite.hpp"

namespace {

class Training : public testing::Test {
 protected:
  static constexpr int64_t kForEver = int64_t{1} << 40;

  Training() {
    inputs.set("input", std::vector<float>{0, 0, 0, 1, 1, 0, 1, 1}, {4, 2});
    targets.set("xor", std::vector<int32_t>{0, 1, 1, 0}, {4});
  }

  // It has running statistics and a random stream.
  static twite::Model noisy_model() {
    return twite::Network({2})
        .dense(4)
        .batch_norm()
        .activation("relu")
        .dropout(0.25)
        .dense(2)
        .build();
  }

  static std::vector<float> values_of(const twite::Tensors& tensors) {
    std::vector<float> all;
    for (const twite::TensorView tensor : tensors) {
      for (const float value : tensor.values<float>()) all.push_back(value);
    }
    return all;
  }

  template <typename Call>
  static std::optional<twite::Status> status_of(const Call& call) {
    try {
      call();
    } catch (const twite::Error& error) {
      return error.code();
    }
    return std::nullopt;
  }

  twite::Tensors inputs;
  twite::Tensors targets;
};

TEST_F(Training, TheExampleInTheManualLearnsXor) {
  const twite::Model model = twite::Network({2}).dense(16).activation("tanh").dense(2).build();
  twite::TrainerOptions options;
  options.optimizer = twite::Adam{0.05};
  twite::Trainer trainer(model, options);

  twite::FitOptions fit;
  fit.epochs = 500;
  fit.callback = [](const twite::FitProgress& now) {
    return now.mean_loss < 0.1 ? twite::Next::kStop : twite::Next::kContinue;
  };
  EXPECT_LT(trainer.fit(inputs, targets, fit), 0.1);
  EXPECT_LT(trainer.epochs(), 500);
  EXPECT_EQ(trainer.evaluate(inputs, targets).accuracy, 1);
  const std::vector<float> logits = values_of(trainer.snapshot().run(inputs));
  EXPECT_GT(logits[0], logits[1]);
  EXPECT_LT(logits[2], logits[3]);
}

TEST_F(Training, AnOutputIsALossWithoutTargets) {
  twite::TrainerOptions options;
  options.loss = twite::Loss::kOutput;
  options.optimizer = twite::Sgd{1};
  twite::Trainer trainer(twite::Network({2}).dense(1).bias(false).named("w").build(), options);
  ASSERT_EQ(trainer.trainable().size(), 1U);
  twite::Tensors weights;
  trainer.set_weights(weights.set("w.weight", std::vector<float>{2, 4}, {1, 2}));

  const twite::Gradients gradients = trainer.gradients(inputs, {});
  EXPECT_EQ(gradients.loss, 3);
  EXPECT_EQ(values_of(gradients.tensors), (std::vector<float>{0.5, 0.5}));
  EXPECT_TRUE(std::isnan(trainer.evaluate(inputs, {}).accuracy));
  EXPECT_EQ(trainer.step(inputs, {}), 3);
  EXPECT_EQ(values_of(trainer.weights()), (std::vector<float>{1.5, 3.5}));
  EXPECT_FALSE(trainer.profile(inputs, {}).steps.empty());
}

TEST_F(Training, ACallbacksExceptionComesThroughUnchanged) {
  struct Mine {
    int64_t steps;
  };
  twite::Trainer trainer(noisy_model());
  twite::FitOptions fit;
  fit.epochs = kForEver;
  fit.callback = [](const twite::FitProgress& now) -> twite::Next { throw Mine{now.steps}; };
  for (int64_t steps = 1; steps <= 2; ++steps) {
    try {
      trainer.fit(inputs, targets, fit);
      FAIL();
    } catch (const Mine& mine) {
      EXPECT_EQ(mine.steps, steps);
    }
  }
}

TEST_F(Training, FilesCarryATrainerAndItsModel) {
  const twite::test::TemporaryFolder folder;
  twite::Trainer first(noisy_model());
  twite::Trainer second(noisy_model());
  first.step(inputs, targets);
  first.save(folder.path() + "/run");
  second.restore(folder.path() + "/run");
  EXPECT_EQ(first.step(inputs, targets), second.step(inputs, targets));
  EXPECT_EQ(values_of(first.weights()), values_of(second.weights()));

  first.export_to(folder.path() + "/model");
  const std::vector<float> expected = values_of(first.snapshot().run(inputs));
  const std::vector<float> loaded =
      values_of(twite::Model::load(folder.path() + "/model").run(inputs));
  ASSERT_EQ(loaded.size(), expected.size());
  for (size_t i = 0; i < loaded.size(); ++i) EXPECT_NEAR(loaded[i], expected[i], 1e-5);

  twite::Trainer other(twite::with_head(noisy_model(), 3));
  EXPECT_EQ(status_of([&] { other.restore(folder.path() + "/run"); }),
            twite::Status::kInvalidCheckpoint);
}

TEST_F(Training, AStepAllocatesNothing) {
  if (!twite::test::heap_is_watched()) GTEST_SKIP();
  for (const twite::Optimizer& optimizer :
       {twite::Optimizer(twite::Sgd{0.1, 0.9}), twite::Optimizer(twite::AdamW{})}) {
    for (const int64_t accumulation : {1, 2}) {
      twite::TrainerOptions options;
      options.optimizer = optimizer;
      options.accumulation = accumulation;
      options.clip_norm = 1;
      options.schedule = twite::CosineSchedule{10};
      twite::Trainer trainer(noisy_model(), options);
      trainer.step(inputs, targets);
      const int64_t before = twite::test::heap_allocations();
      for (int i = 0; i < 6; ++i) trainer.step(inputs, targets);
      EXPECT_EQ(twite::test::heap_allocations(), before);
    }
  }
}

TEST_F(Training, AStepThatRunsOutOfMemoryLeavesNoTrace) {
  if (!twite::test::heap_is_watched()) GTEST_SKIP();
  const twite::Model model = noisy_model();
  twite::Trainer calm(model);
  const double expected = calm.step(inputs, targets);
  twite::Trainer trainer(model);
  double loss = 0;
  twite_status status = TWITE_ERROR_OUT_OF_MEMORY;
  // A first step compiles, which allocates too often to try each.
  for (int64_t index = 0; status == TWITE_ERROR_OUT_OF_MEMORY; index += 1 + index / 2) {
    const twite::test::FailingAllocation failing(index);
    status =
        twite_trainer_step(trainer.handle(), inputs.handle(), targets.handle(), nullptr, &loss);
  }
  ASSERT_EQ(status, TWITE_OK) << twite_last_error();
  EXPECT_EQ(loss, expected);
  EXPECT_EQ(values_of(trainer.weights()), values_of(calm.weights()));
}

// A fit in another thread, which is past its first batch once this is made.
class EndlessFit {
 public:
  EndlessFit(twite::Trainer& trainer, const twite::Tensors& inputs, const twite::Tensors& targets,
             int64_t epochs, const twite::CancelToken* token) {
    options_.epochs = epochs;
    options_.cancel_token = token;
    options_.callback = [this](const twite::FitProgress&) {
      started_ = true;
      return twite::Next::kContinue;
    };
    thread_ = std::thread([&] {
      try {
        trainer.fit(inputs, targets, options_);
      } catch (const twite::Error& error) {
        status_ = error.code();
      }
      started_ = true;
    });
    while (!started_) std::this_thread::yield();
  }

  std::optional<twite::Status> wait() {
    thread_.join();
    return status_;
  }

 private:
  twite::FitOptions options_;
  std::atomic<bool> started_ = false;
  std::optional<twite::Status> status_;
  std::thread thread_;
};

TEST_F(Training, ASnapshotDuringAFitIsOfAWholeStep) {
  // Each step lowers both weights by 1 and the bias by 2.
  twite::TrainerOptions options;
  options.loss = twite::Loss::kOutput;
  options.optimizer = twite::Sgd{2};
  twite::Trainer trainer(twite::Network({2}).dense(1).build(), options);
  twite::Tensors zeros;
  zeros.set("dense1.weight", std::vector<float>{0, 0}, {1, 2});
  trainer.set_weights(zeros.set("dense1.bias", std::vector<float>{0}, {1}));

  const twite::Tensors none;
  twite::CancelToken token;
  EndlessFit fit(trainer, inputs, none, kForEver, &token);
  for (int i = 0; i < 3; ++i) {
    const std::vector<float> y = values_of(trainer.snapshot().run(inputs));
    const float steps = -y[0] / 2;
    EXPECT_GE(steps, 1);
    EXPECT_EQ(y, (std::vector<float>{-2 * steps, -3 * steps, -3 * steps, -4 * steps}));
    EXPECT_LE(trainer.evaluate(inputs, none).loss, -3 * steps);
  }
  EXPECT_EQ(status_of([&] { trainer.fit(inputs, none); }), twite::Status::kInvalidArgument);
  token.cancel();
  EXPECT_EQ(fit.wait(), twite::Status::kCancelled);
}

TEST_F(Training, DestroyingATrainerCancelsItsFitAndWaits) {
  std::optional<twite::Trainer> trainer(noisy_model());
  EndlessFit fit(*trainer, inputs, targets, kForEver, nullptr);
  trainer.reset();
  EXPECT_EQ(fit.wait(), twite::Status::kCancelled);
}

}  // namespace

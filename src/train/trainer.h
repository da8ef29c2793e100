// Supervised training: a Learner with named inputs, a loss, data sets and checkpoints.
// c/training.h has the contract of each call. It may be used from many threads.
#pragma once

#include <functional>
#include <memory>

#include "runtime/signature.h"
#include "train/examples.h"
#include "train/learner.h"
#include "train/targets.h"
#include "train/turns.h"

namespace twite::train {

struct TrainerOptions {
  LossOptions loss;
  LearnerOptions learner;
};

struct FitProgress {
  int64_t epoch = 0;
  int64_t batch = 0;
  int64_t batches = 0;
  int64_t steps = 0;
  double loss = 0;
  double mean_loss = 0;
  double learning_rate = 0;
};

struct FitOptions {
  int64_t epochs = 1;
  int64_t batch_size = 32;
  bool shuffle = true;
  std::function<bool(const FitProgress&)> goes_on;
  std::shared_ptr<const CancelToken> token;
};

struct Metrics {
  double loss = 0;
  double accuracy = 0;
};

class Trainer {
 public:
  // `targets`, `token` and `profile` may be null.
  struct Batch {
    const TensorList& inputs;
    const TensorList* targets = nullptr;
    const CancelToken* token = nullptr;
    Report* profile = nullptr;
  };

  Trainer(const ModelSource& source, const TrainerOptions& options);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  const Subject& subject() const { return learner_.subject(); }
  const LossOptions& loss() const { return loss_; }

  int64_t steps() const;
  int64_t epochs() const;
  double learning_rate() const;
  void set_learning_rate(double rate);

  double step(const Batch& batch);
  double gradients(const Batch& batch, TensorList& gradients);

  void get_weights(TensorList& weights) const;
  void set_weights(const TensorList& weights);

  ModelSource snapshot() const;
  void export_onnx(const std::string& path) const;
  void save(const std::string& path) const;
  void restore(const std::string& path);

  // These two are in fit.cpp.
  double fit(const TensorList& inputs, const TensorList* targets, const FitOptions& options);
  Metrics evaluate(const TensorList& inputs, const TensorList* targets, const FitOptions& options);

 private:
  // How far fit has come.
  struct Position {
    int64_t epochs = 0;
    int64_t examples = 0;  // In the data set of the epoch that is under way.
    int64_t done = 0;      // Of those.
    double loss_sum = 0;   // Over those.
  };
  struct Compiled {
    TargetForm form;
    Purpose purpose;
    std::unique_ptr<Plan> plan;
  };
  class Fitting;

  // These are called during a turn. The first two leave the graph's inputs in `tensors_`.
  void bind(const TensorList& inputs, const TensorList* targets);
  Plan& prepare(Purpose purpose, const Cancellation& cancellation);
  double learn(const CallOptions& call);
  Examples examples_of(const TensorList& inputs, const TensorList* targets);

  const LossOptions loss_;
  Learner learner_;
  TargetReader reader_;
  const std::vector<Spec> specs_;
  const Signature signature_;
  Turns turns_;

  std::vector<Compiled> plans_;
  std::vector<TensorView> bound_;
  std::vector<Buffer> converted_;
  std::vector<TensorView> tensors_;  // The model's inputs, and then the targets, if there are any.
  int64_t counted_ = 0;              // The targets' elements that take part in the loss.
  float share_ = 0;
  std::vector<Dims> latest_shapes_;  // Of the inputs, for a model that exports only for given ones.
  Position position_;
  bool fitting_ = false;
};

}  // namespace twite::train

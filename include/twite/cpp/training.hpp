// Training a model. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_TRAINING_HPP
#define TWITE_CPP_TRAINING_HPP

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "../c/training.h"
#include "model.hpp"

namespace twite {
inline namespace v1 {

// ---- Options -----------------------------------------------------------------------------------

enum class Loss : twite_loss {
  kCrossEntropy = TWITE_LOSS_CROSS_ENTROPY,
  kBinaryCrossEntropy = TWITE_LOSS_BINARY_CROSS_ENTROPY,
  kMse = TWITE_LOSS_MSE,
  kHuber = TWITE_LOSS_HUBER,
  kOutput = TWITE_LOSS_OUTPUT,
};

enum class LayerMode : twite_layer_mode {
  kAuto = TWITE_LAYER_MODE_AUTO,
  kTrain = TWITE_LAYER_MODE_TRAIN,
  kFrozen = TWITE_LAYER_MODE_FROZEN,
};

inline Loss loss_from_name(const std::string& name) {
  twite_loss loss = TWITE_LOSS_CROSS_ENTROPY;
  detail::check(twite_loss_from_name(detail::c_string(name), &loss));
  return static_cast<Loss>(loss);
}

inline LayerMode layer_mode_from_name(const std::string& name) {
  twite_layer_mode mode = TWITE_LAYER_MODE_AUTO;
  detail::check(twite_layer_mode_from_name(detail::c_string(name), &mode));
  return static_cast<LayerMode>(mode);
}

// The optimizers have PyTorch's defaults.
struct Sgd {
  double learning_rate = 1e-3;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
};

struct Adam {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
};

struct AdamW {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;
};

using Optimizer = std::variant<Adam, AdamW, Sgd>;

struct CosineSchedule {
  int64_t updates = 0;
  double final_factor = 0;
};

struct LinearSchedule {
  int64_t updates = 0;
  double final_factor = 0;
};

struct StepSchedule {
  int64_t every = 0;
  double factor = 0.1;
};

// The first kind keeps the rate constant.
using Schedule = std::variant<std::monostate, CosineSchedule, LinearSchedule, StepSchedule>;

// Each field is that of a twite_trainer_options function.
struct TrainerOptions {
  Loss loss = Loss::kCrossEntropy;
  std::optional<std::string> output;
  std::optional<double> huber_delta;
  std::optional<int> class_axis;
  std::optional<int64_t> ignored_label;
  std::optional<double> label_smoothing;
  std::optional<int> batch_axis;
  Optimizer optimizer;
  int64_t warmup = 0;
  Schedule schedule;
  double clip_norm = 0;  // For both, 0 means no limit.
  double clip_value = 0;
  int64_t accumulation = 1;
  std::vector<std::string> trainable;  // Patterns. None means all parameters.
  LayerMode dropout = LayerMode::kAuto;
  LayerMode batch_norm = LayerMode::kAuto;
  std::optional<uint64_t> seed;
  int threads = 0;  // 0 means as many as the model has.
};

// As twite_fit_progress.
struct FitProgress {
  int64_t epoch = 0;
  int64_t batch = 0;
  int64_t batches = 0;
  int64_t steps = 0;
  double loss = 0;
  double mean_loss = 0;
  double learning_rate = 0;

  bool ends_epoch() const { return batch == batches; }
};

// What a callback answers.
enum class Next { kContinue, kStop };

struct FitOptions {
  int64_t epochs = 1;
  int64_t batch_size = 32;
  bool shuffle = true;
  // Called after each batch. What it throws ends the fit, and comes out of it unchanged.
  std::function<Next(const FitProgress&)> callback;
  const CancelToken* cancel_token = nullptr;
};

namespace detail {

inline void set_optimizer(twite_trainer_options* options, const Optimizer& optimizer) {
  const auto set_adam = [&](auto set, const auto& adam) {
    check(
        set(options, adam.learning_rate, adam.beta1, adam.beta2, adam.epsilon, adam.weight_decay));
  };
  if (const auto* adam = std::get_if<Adam>(&optimizer)) {
    set_adam(twite_trainer_options_set_adam, *adam);
  } else if (const auto* adamw = std::get_if<AdamW>(&optimizer)) {
    set_adam(twite_trainer_options_set_adamw, *adamw);
  } else if (const auto* sgd = std::get_if<Sgd>(&optimizer)) {
    check(twite_trainer_options_set_sgd(options, sgd->learning_rate, sgd->momentum,
                                        sgd->nesterov ? 1 : 0, sgd->weight_decay));
  }
}

inline void set_schedule(twite_trainer_options* options, const Schedule& schedule) {
  if (const auto* cosine = std::get_if<CosineSchedule>(&schedule)) {
    check(
        twite_trainer_options_set_cosine_schedule(options, cosine->updates, cosine->final_factor));
  } else if (const auto* line = std::get_if<LinearSchedule>(&schedule)) {
    check(twite_trainer_options_set_linear_schedule(options, line->updates, line->final_factor));
  } else if (const auto* steps = std::get_if<StepSchedule>(&schedule)) {
    check(twite_trainer_options_set_step_schedule(options, steps->every, steps->factor));
  }
}

inline Owned<twite_trainer_options> make_options(const TrainerOptions& options) {
  auto owned = create(twite_trainer_options_create, twite_trainer_options_destroy);
  twite_trainer_options* made = owned.get();
  const auto set_if_given = [&](auto set, const auto& value) {
    if (value) check(set(made, *value));
  };
  check(twite_trainer_options_set_loss(made, static_cast<twite_loss>(options.loss)));
  if (options.output) check(twite_trainer_options_set_output(made, c_string(*options.output)));
  set_if_given(twite_trainer_options_set_huber_delta, options.huber_delta);
  set_if_given(twite_trainer_options_set_class_axis, options.class_axis);
  set_if_given(twite_trainer_options_set_ignored_label, options.ignored_label);
  set_if_given(twite_trainer_options_set_label_smoothing, options.label_smoothing);
  set_if_given(twite_trainer_options_set_batch_axis, options.batch_axis);
  set_optimizer(made, options.optimizer);
  check(twite_trainer_options_set_warmup(made, options.warmup));
  set_schedule(made, options.schedule);
  check(twite_trainer_options_set_clip_norm(made, options.clip_norm));
  check(twite_trainer_options_set_clip_value(made, options.clip_value));
  check(twite_trainer_options_set_accumulation(made, options.accumulation));
  for (const std::string& pattern : options.trainable) {
    check(twite_trainer_options_add_trainable(made, c_string(pattern)));
  }
  check(twite_trainer_options_set_dropout(made, static_cast<twite_layer_mode>(options.dropout)));
  check(twite_trainer_options_set_batch_norm(made,
                                             static_cast<twite_layer_mode>(options.batch_norm)));
  set_if_given(twite_trainer_options_set_seed, options.seed);
  check(twite_trainer_options_set_threads(made, options.threads));
  return owned;
}

// All but the callback.
inline Owned<twite_fit_options> make_options(const FitOptions& options) {
  auto owned = create(twite_fit_options_create, twite_fit_options_destroy);
  check(twite_fit_options_set_epochs(owned.get(), options.epochs));
  check(twite_fit_options_set_batch_size(owned.get(), options.batch_size));
  check(twite_fit_options_set_shuffle(owned.get(), options.shuffle ? 1 : 0));
  if (options.cancel_token) {
    check(twite_fit_options_set_cancel_token(owned.get(), options.cancel_token->handle()));
  }
  return owned;
}

// Carries a callback through the C interface, and its exception around it.
struct FitRelay {
  const FitOptions* options;
  std::exception_ptr failure;

  static int32_t call(const twite_fit_progress* now, void* user_data) noexcept {
    auto& relay = *static_cast<FitRelay*>(user_data);
    try {
      const Next next = relay.options->callback({now->epoch, now->batch, now->batches, now->steps,
                                                 now->loss, now->mean_loss, now->learning_rate});
      return next == Next::kStop ? 1 : 0;
    } catch (...) {
      relay.failure = std::current_exception();
      return 1;
    }
  }
};

}  // namespace detail

// ---- Trainers ----------------------------------------------------------------------------------

struct Gradients {
  Tensors tensors;  // By each weight's name.
  double loss = 0;
};

struct Evaluation {
  double loss = 0;
  double accuracy = 0;  // NaN unless the loss is a cross-entropy.
};

// Trains its own copy of a model's weights. Calls from several threads take turns. With
// Loss::kOutput, `targets` is an empty list: `{}`.
class Trainer {
 public:
  explicit Trainer(const Model& model, const TrainerOptions& options = {})
      : handle_(nullptr, twite_trainer_destroy) {
    twite_trainer* trainer = nullptr;
    detail::check(
        twite_trainer_create(model.handle(), detail::make_options(options).get(), &trainer));
    handle_.reset(trainer);
    const twite_spec* const* specs = nullptr;
    size_t count = 0;
    detail::check(twite_trainer_get_trainable(trainer, &specs, &count));
    trainable_ = detail::copy_specs(specs, count);
  }

  const std::vector<Spec>& trainable() const { return trainable_; }
  int64_t steps() const { return get(twite_trainer_get_steps); }
  int64_t epochs() const { return get(twite_trainer_get_epochs); }

  // The rate of the next update, with the schedule applied; and the rate before the schedule.
  double learning_rate() const { return get(twite_trainer_get_learning_rate); }
  void set_learning_rate(double rate) {
    detail::check(twite_trainer_set_learning_rate(handle(), rate));
  }

  // Learns from one batch, and gives its loss from before the update.
  double step(const Tensors& inputs, const Tensors& targets) {
    return step_with(inputs, targets, nullptr);
  }
  double step(const Tensors& inputs, const Tensors& targets, const RunOptions& options) {
    return step_with(inputs, targets, options.handle());
  }

  // Makes one step, and times its parts.
  Report profile(const Tensors& inputs, const Tensors& targets,
                 const CancelToken* cancel_token = nullptr) {
    const auto report = detail::create(twite_report_create, twite_report_destroy);
    RunOptions options;
    if (cancel_token) options.set_cancel_token(*cancel_token);
    detail::check(twite_run_options_set_profile(options.handle(), report.get()));
    step(inputs, targets, options);
    return detail::copy_report(report.get());
  }

  // What a step would compute, before clipping. Nothing in the trainer changes.
  Gradients gradients(const Tensors& inputs, const Tensors& targets,
                      const RunOptions& options = {}) {
    Gradients result;
    detail::check(twite_trainer_gradients(handle(), inputs.handle(), or_null(targets),
                                          options.handle(), result.tensors.handle(), &result.loss));
    return result;
  }

  // Steps through all examples, and gives the last epoch's mean loss.
  double fit(const Tensors& inputs, const Tensors& targets, const FitOptions& options = {}) {
    const auto made = detail::make_options(options);
    detail::FitRelay relay{&options, nullptr};
    if (options.callback) {
      detail::check(twite_fit_options_set_callback(made.get(), detail::FitRelay::call, &relay));
    }
    double loss = 0;
    const twite_status status =
        twite_trainer_fit(handle(), inputs.handle(), or_null(targets), made.get(), &loss);
    if (relay.failure) std::rethrow_exception(relay.failure);
    detail::check(status);
    return loss;
  }

  // Of `options`, the batch size and the token apply.
  Evaluation evaluate(const Tensors& inputs, const Tensors& targets,
                      const FitOptions& options = {}) {
    Evaluation result;
    detail::check(twite_trainer_evaluate(handle(), inputs.handle(), or_null(targets),
                                         detail::make_options(options).get(), &result.loss,
                                         &result.accuracy));
    return result;
  }

  // Copies of all that training changes.
  Tensors weights() const {
    Tensors tensors;
    detail::check(twite_trainer_get_weights(handle(), tensors.handle()));
    return tensors;
  }
  void set_weights(const Tensors& tensors) {
    detail::check(twite_trainer_set_weights(handle(), tensors.handle()));
  }

  // A new model with the weights as they are now.
  Model snapshot() const { return Model::adopt(get(twite_trainer_snapshot)); }

  // Writes a snapshot as ONNX.
  void export_to(const std::string& path) const {
    detail::check(twite_trainer_export(handle(), detail::c_string(path)));
  }

  void save(const std::string& path) const {
    detail::check(twite_trainer_save(handle(), detail::c_string(path)));
  }
  void restore(const std::string& path) {
    detail::check(twite_trainer_restore(handle(), detail::c_string(path)));
  }

  twite_trainer* handle() const { return handle_.get(); }

 private:
  static const twite_tensors* or_null(const Tensors& targets) {
    return targets.size() > 0 ? targets.handle() : nullptr;
  }

  template <typename T>
  T get(twite_status (*getter)(const twite_trainer*, T*)) const {
    T value{};
    detail::check(getter(handle(), &value));
    return value;
  }

  double step_with(const Tensors& inputs, const Tensors& targets,
                   const twite_run_options* options) {
    double loss = 0;
    detail::check(twite_trainer_step(handle(), inputs.handle(), or_null(targets), options, &loss));
    return loss;
  }

  detail::Owned<twite_trainer> handle_;
  std::vector<Spec> trainable_;
};

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_TRAINING_HPP

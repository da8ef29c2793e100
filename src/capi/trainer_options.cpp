// The options for trainers and for their walks over data sets.

#include "capi/settings.h"
#include "capi/training.h"

using namespace twite;
using namespace twite::capi;

namespace {

static_assert(static_cast<int>(train::LossKind::kOutput) == TWITE_LOSS_OUTPUT);
static_assert(static_cast<int>(train::LayerMode::kFrozen) == TWITE_LAYER_MODE_FROZEN);

// These two check a copy, so that a value that is refused changes nothing.
twite_status set_loss(twite_trainer_options* options, FunctionRef<void(train::LossOptions&)> set) {
  return guard([&] {
    train::LossOptions loss = need(options, "options").trainer.loss;
    set(loss);
    check(loss);
    options->trainer.loss = loss;
  });
}

twite_status set_optimizer(twite_trainer_options* options,
                           FunctionRef<void(train::OptimizerOptions&)> set) {
  return guard([&] {
    train::OptimizerOptions optimizer = need(options, "options").trainer.learner.optimizer;
    set(optimizer);
    check(optimizer);
    options->trainer.learner.optimizer = optimizer;
  });
}

twite_status set_learner(twite_trainer_options* options,
                         FunctionRef<void(train::LearnerOptions&)> set) {
  return guard([&] { set(need(options, "options").trainer.learner); });
}

// Takes what `method` has, and keeps the schedule, the clipping and the accumulation.
twite_status set_method(twite_trainer_options* options, train::OptimizerOptions method) {
  return set_optimizer(options, [&](train::OptimizerOptions& optimizer) {
    method.schedule = optimizer.schedule;
    method.clip_norm = optimizer.clip_norm;
    method.clip_value = optimizer.clip_value;
    method.accumulation = optimizer.accumulation;
    optimizer = method;
  });
}

twite_status set_schedule(twite_trainer_options* options, train::Schedule::Kind kind,
                          int64_t updates, double factor) {
  return set_optimizer(options, [&](train::OptimizerOptions& optimizer) {
    optimizer.schedule = {kind, optimizer.schedule.warmup, updates, factor};
  });
}

train::LayerMode checked_mode(twite_layer_mode mode) {
  return checked_enum<train::LayerMode>(mode, train::kLayerModeNames, "layer mode");
}

}  // namespace

twite_status twite_loss_from_name(const char* name, twite_loss* loss) {
  return guard([&] {
    result(loss, "loss");
    *loss = place_of(name, train::kLossNames, "loss");
  });
}

twite_status twite_layer_mode_from_name(const char* name, twite_layer_mode* mode) {
  return guard([&] {
    result(mode, "mode");
    *mode = place_of(name, train::kLayerModeNames, "layer mode");
  });
}

twite_status twite_trainer_options_create(twite_trainer_options** options) {
  return create(options, "options");
}

void twite_trainer_options_destroy(twite_trainer_options* options) { delete options; }

// ---- The loss

twite_status twite_trainer_options_set_loss(twite_trainer_options* options, twite_loss loss) {
  return set_loss(options, [&](auto& chosen) {
    chosen.kind = checked_enum<train::LossKind>(loss, train::kLossNames, "loss");
  });
}

twite_status twite_trainer_options_set_output(twite_trainer_options* options, const char* name) {
  return set_learner(options, [&](auto& learner) { learner.output = need_text(name, "name"); });
}

twite_status twite_trainer_options_set_huber_delta(twite_trainer_options* options, double delta) {
  return set_loss(options, [&](auto& loss) { loss.huber_delta = delta; });
}

twite_status twite_trainer_options_set_class_axis(twite_trainer_options* options, int32_t axis) {
  return set_loss(options, [&](auto& loss) { loss.class_axis = axis; });
}

twite_status twite_trainer_options_set_ignored_label(twite_trainer_options* options,
                                                     int64_t label) {
  return set_loss(options, [&](auto& loss) { loss.ignored_label = label; });
}

twite_status twite_trainer_options_set_label_smoothing(twite_trainer_options* options,
                                                       double share) {
  return set_loss(options, [&](auto& loss) { loss.label_smoothing = share; });
}

// ---- The optimizer

twite_status twite_trainer_options_set_sgd(twite_trainer_options* options, double learning_rate,
                                           double momentum, int32_t nesterov, double weight_decay) {
  return set_method(options, {.kind = train::OptimizerOptions::Kind::kSgd,
                              .learning_rate = learning_rate,
                              .momentum = momentum,
                              .nesterov = nesterov != 0,
                              .weight_decay = weight_decay});
}

twite_status twite_trainer_options_set_adam(twite_trainer_options* options, double learning_rate,
                                            double beta1, double beta2, double epsilon,
                                            double weight_decay) {
  return set_method(options, {train::OptimizerOptions::Kind::kAdam, learning_rate, beta1, false,
                              beta2, epsilon, weight_decay});
}

twite_status twite_trainer_options_set_adamw(twite_trainer_options* options, double learning_rate,
                                             double beta1, double beta2, double epsilon,
                                             double weight_decay) {
  return set_method(options, {train::OptimizerOptions::Kind::kAdamW, learning_rate, beta1, false,
                              beta2, epsilon, weight_decay});
}

twite_status twite_trainer_options_set_warmup(twite_trainer_options* options, int64_t updates) {
  return set_optimizer(options, [&](auto& optimizer) { optimizer.schedule.warmup = updates; });
}

twite_status twite_trainer_options_set_cosine_schedule(twite_trainer_options* options,
                                                       int64_t updates, double final_factor) {
  return set_schedule(options, train::Schedule::Kind::kCosine, updates, final_factor);
}

twite_status twite_trainer_options_set_linear_schedule(twite_trainer_options* options,
                                                       int64_t updates, double final_factor) {
  return set_schedule(options, train::Schedule::Kind::kLinear, updates, final_factor);
}

twite_status twite_trainer_options_set_step_schedule(twite_trainer_options* options, int64_t every,
                                                     double factor) {
  return set_schedule(options, train::Schedule::Kind::kStep, every, factor);
}

twite_status twite_trainer_options_set_clip_norm(twite_trainer_options* options, double norm) {
  return set_optimizer(options, [&](auto& optimizer) { optimizer.clip_norm = norm; });
}

twite_status twite_trainer_options_set_clip_value(twite_trainer_options* options, double value) {
  return set_optimizer(options, [&](auto& optimizer) { optimizer.clip_value = value; });
}

twite_status twite_trainer_options_set_accumulation(twite_trainer_options* options, int64_t steps) {
  return set_optimizer(options, [&](auto& optimizer) { optimizer.accumulation = steps; });
}

// ---- What is trained, and how

twite_status twite_trainer_options_add_trainable(twite_trainer_options* options,
                                                 const char* pattern) {
  return set_learner(options, [&](auto& learner) {
    learner.trainable.emplace_back(need_text(pattern, "pattern"));
  });
}

twite_status twite_trainer_options_set_batch_axis(twite_trainer_options* options, int32_t axis) {
  return set_learner(options, [&](auto& learner) {
    if (axis < 0) fail(Code::kInvalidArgument, "the batch axis must be 0 or more, but got ", axis);
    learner.batch_axis = axis;
  });
}

twite_status twite_trainer_options_set_dropout(twite_trainer_options* options,
                                               twite_layer_mode mode) {
  return set_learner(options, [&](auto& learner) { learner.dropout = checked_mode(mode); });
}

twite_status twite_trainer_options_set_batch_norm(twite_trainer_options* options,
                                                  twite_layer_mode mode) {
  return set_learner(options, [&](auto& learner) { learner.batch_norm = checked_mode(mode); });
}

twite_status twite_trainer_options_set_seed(twite_trainer_options* options, uint64_t seed) {
  return set_learner(options, [&](auto& learner) { learner.seed = seed; });
}

twite_status twite_trainer_options_set_threads(twite_trainer_options* options, int32_t threads) {
  return set_learner(options, [&](auto& learner) {
    learner.threads = checked_threads(threads, "as many as the model has");
  });
}

// ---- Fitting

twite_status twite_fit_options_create(twite_fit_options** options) {
  return create(options, "options");
}

void twite_fit_options_destroy(twite_fit_options* options) { delete options; }

twite_status twite_fit_options_set_epochs(twite_fit_options* options, int64_t epochs) {
  return guard([&] {
    need(options, "options");
    if (epochs < 0) fail(Code::kInvalidArgument, "epochs must be 0 or more, but got ", epochs);
    options->fit.epochs = epochs;
  });
}

twite_status twite_fit_options_set_batch_size(twite_fit_options* options, int64_t size) {
  return guard([&] {
    need(options, "options");
    if (size < 1) fail(Code::kInvalidArgument, "the batch size must be 1 or more, but got ", size);
    options->fit.batch_size = size;
  });
}

twite_status twite_fit_options_set_shuffle(twite_fit_options* options, int32_t shuffle) {
  return guard([&] { need(options, "options").fit.shuffle = shuffle != 0; });
}

twite_status twite_fit_options_set_callback(twite_fit_options* options, twite_fit_callback callback,
                                            void* user_data) {
  return guard([&] {
    need(options, "options").fit.goes_on = nullptr;
    if (callback == nullptr) return;
    options->fit.goes_on = [callback, user_data](const train::FitProgress& now) {
      const twite_fit_progress progress{now.epoch, now.batch,     now.batches,      now.steps,
                                        now.loss,  now.mean_loss, now.learning_rate};
      return callback(&progress, user_data) == 0;
    };
  });
}

twite_status twite_fit_options_set_cancel_token(twite_fit_options* options,
                                                const twite_cancel_token* token) {
  return set_token(options == nullptr ? nullptr : &options->fit, token);
}

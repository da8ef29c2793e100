#include "capi/guard.h"
#include "capi/training.h"

using namespace twite;
using namespace twite::capi;

namespace {

const TensorList* list_of(const twite_tensors* tensors) {
  return tensors == nullptr ? nullptr : &tensors->list;
}

// For a result that the caller may not want.
void give(double* target, double value) {
  if (target != nullptr) *target = value;
}

twite_status with_batch(twite_trainer* trainer, const twite_tensors* inputs,
                        const twite_tensors* targets, const twite_run_options* options,
                        double* loss, FunctionRef<double(const train::Trainer::Batch&)> body) {
  return guard([&] {
    give(loss, 0);
    need(trainer, "trainer");
    train::Trainer::Batch batch{need(inputs, "inputs").list, list_of(targets)};
    Report report;
    if (options != nullptr) {
      if (options->state != nullptr) fail(Code::kInvalidArgument, "a trainer takes no state");
      batch.token = options->token.get();
      if (options->profile != nullptr) batch.profile = &report;
    }
    give(loss, body(batch));
    if (batch.profile != nullptr) options->profile->fill_if_possible(std::move(report));
  });
}

// A copy, since a callback may change or destroy the caller's.
train::FitOptions fit_options_of(const twite_fit_options* options) {
  return options == nullptr ? train::FitOptions() : options->fit;
}

}  // namespace

twite_status twite_trainer_create(const twite_model* model, const twite_trainer_options* options,
                                  twite_trainer** trainer) {
  return guard([&] {
    result(trainer, "trainer");
    const auto open = need(model, "model").keep_open();
    const ModelSource& source = model->model.source();
    const auto chosen = options == nullptr ? train::TrainerOptions() : options->trainer;
    *trainer = std::make_unique<twite_trainer>(source, chosen).release();
  });
}

void twite_trainer_destroy(twite_trainer* trainer) { delete trainer; }

twite_status twite_trainer_get_trainable(const twite_trainer* trainer,
                                         const twite_spec* const** specs, size_t* count) {
  return guard([&] {
    if (count != nullptr) *count = 0;
    result(specs, "specs");
    need(count, "count");
    *specs = need(trainer, "trainer").specs.data();
    *count = trainer->specs.size();
  });
}

twite_status twite_trainer_get_steps(const twite_trainer* trainer, int64_t* steps) {
  return guard([&] {
    result(steps, "steps");
    *steps = need(trainer, "trainer").trainer.steps();
  });
}

twite_status twite_trainer_get_epochs(const twite_trainer* trainer, int64_t* epochs) {
  return guard([&] {
    result(epochs, "epochs");
    *epochs = need(trainer, "trainer").trainer.epochs();
  });
}

twite_status twite_trainer_get_learning_rate(const twite_trainer* trainer, double* rate) {
  return guard([&] {
    result(rate, "rate");
    *rate = need(trainer, "trainer").trainer.learning_rate();
  });
}

twite_status twite_trainer_set_learning_rate(twite_trainer* trainer, double rate) {
  return guard([&] { need(trainer, "trainer").trainer.set_learning_rate(rate); });
}

twite_status twite_trainer_step(twite_trainer* trainer, const twite_tensors* inputs,
                                const twite_tensors* targets, const twite_run_options* options,
                                double* loss) {
  return with_batch(trainer, inputs, targets, options, loss,
                    [&](const auto& batch) { return trainer->trainer.step(batch); });
}

twite_status twite_trainer_gradients(twite_trainer* trainer, const twite_tensors* inputs,
                                     const twite_tensors* targets, const twite_run_options* options,
                                     twite_tensors* gradients, double* loss) {
  return with_batch(trainer, inputs, targets, options, loss, [&](const auto& batch) {
    double found = 0;
    const size_t most = need(gradients, "gradients").views.size() + trainer->specs.size();
    gradients->change(most, [&] { found = trainer->trainer.gradients(batch, gradients->list); });
    return found;
  });
}

twite_status twite_trainer_get_weights(const twite_trainer* trainer, twite_tensors* weights) {
  return guard([&] {
    const train::Trainer& held = need(trainer, "trainer").trainer;
    const size_t most = need(weights, "weights").views.size() + held.subject().slots.size();
    weights->change(most, [&] { held.get_weights(weights->list); });
  });
}

twite_status twite_trainer_set_weights(twite_trainer* trainer, const twite_tensors* weights) {
  return guard(
      [&] { need(trainer, "trainer").trainer.set_weights(need(weights, "weights").list); });
}

twite_status twite_trainer_snapshot(const twite_trainer* trainer, twite_model** model) {
  return guard([&] {
    result(model, "model");
    *model = std::make_unique<twite_model>(need(trainer, "trainer").trainer.snapshot()).release();
  });
}

twite_status twite_trainer_export(const twite_trainer* trainer, const char* path) {
  return guard(
      [&] { need(trainer, "trainer").trainer.export_onnx(std::string(need_text(path, "path"))); });
}

twite_status twite_trainer_save(const twite_trainer* trainer, const char* path) {
  return guard(
      [&] { need(trainer, "trainer").trainer.save(std::string(need_text(path, "path"))); });
}

twite_status twite_trainer_restore(twite_trainer* trainer, const char* path) {
  return guard(
      [&] { need(trainer, "trainer").trainer.restore(std::string(need_text(path, "path"))); });
}

twite_status twite_trainer_fit(twite_trainer* trainer, const twite_tensors* inputs,
                               const twite_tensors* targets, const twite_fit_options* options,
                               double* loss) {
  return guard([&] {
    give(loss, 0);
    train::Trainer& held = need(trainer, "trainer").trainer;
    give(loss, held.fit(need(inputs, "inputs").list, list_of(targets), fit_options_of(options)));
  });
}

twite_status twite_trainer_evaluate(twite_trainer* trainer, const twite_tensors* inputs,
                                    const twite_tensors* targets, const twite_fit_options* options,
                                    double* loss, double* accuracy) {
  return guard([&] {
    give(loss, 0);
    give(accuracy, 0);
    const train::Metrics metrics = need(trainer, "trainer")
                                       .trainer.evaluate(need(inputs, "inputs").list,
                                                         list_of(targets), fit_options_of(options));
    give(loss, metrics.loss);
    give(accuracy, metrics.accuracy);
  });
}

// Trainers.

#include <future>

#include "native.h"

namespace twite_python {
namespace {

using Timeout = std::optional<double>;

// ---- Options, from what _trainer.py and _optimizers.py have checked ----------------------------

template <typename T>
void read_into(T& field, const nb::object& value) {
  field = nb::cast<T>(value);
}

// A tuple that holds a kind's name, and then its fields.
template <typename Kind, typename... Field>
Kind from_fields(const nb::tuple& fields) {
  size_t next = 0;
  return Kind{nb::cast<Field>(fields[++next])...};
}

twite::Optimizer to_optimizer(const nb::tuple& fields) {
  const std::string kind = from_name(fields[0]);
  if (kind == "sgd") return from_fields<twite::Sgd, double, double, bool, double>(fields);
  if (kind == "adam")
    return from_fields<twite::Adam, double, double, double, double, double>(fields);
  return from_fields<twite::AdamW, double, double, double, double, double>(fields);
}

twite::Schedule to_schedule(const nb::tuple& fields) {
  const std::string kind = from_name(fields[0]);
  if (kind == "cosine") return from_fields<twite::CosineSchedule, int64_t, double>(fields);
  if (kind == "linear") return from_fields<twite::LinearSchedule, int64_t, double>(fields);
  if (kind == "step") return from_fields<twite::StepSchedule, int64_t, double>(fields);
  return {};
}

twite::TrainerOptions to_trainer_options(const nb::dict& given) {
  twite::TrainerOptions options;
  options.loss = twite::loss_from_name(from_name(given["loss"]));
  if (!given["output"].is_none()) options.output = from_name(given["output"]);
  read_into(options.huber_delta, given["huber_delta"]);
  read_into(options.class_axis, given["class_axis"]);
  read_into(options.ignored_label, given["ignored_label"]);
  read_into(options.label_smoothing, given["label_smoothing"]);
  read_into(options.batch_axis, given["batch_axis"]);
  options.optimizer = to_optimizer(nb::cast<nb::tuple>(given["optimizer"]));
  read_into(options.warmup, given["warmup"]);
  options.schedule = to_schedule(nb::cast<nb::tuple>(given["schedule"]));
  read_into(options.clip_norm, given["clip_norm"]);
  read_into(options.clip_value, given["clip_value"]);
  read_into(options.accumulation, given["accumulation"]);
  for (const nb::handle pattern : nb::cast<nb::tuple>(given["trainable"])) {
    options.trainable.push_back(from_name(pattern));
  }
  options.dropout = twite::layer_mode_from_name(from_name(given["dropout"]));
  options.batch_norm = twite::layer_mode_from_name(from_name(given["batch_norm"]));
  read_into(options.seed, given["seed"]);
  read_into(options.threads, given["threads"]);
  return options;
}

void make_trainer(Trainer* self, Model& source, const nb::dict& given, nb::object bind_inputs,
                  nb::object bind_targets) {
  const twite::TrainerOptions options = to_trainer_options(given);
  nb::object lent = source.lent();
  auto trainer =
      source.call([&](const twite::Model& model) { return twite::Trainer(model, options); });
  new (self)
      Trainer(std::move(trainer), std::move(lent), std::move(bind_inputs), std::move(bind_targets));
}

// ---- Batches -----------------------------------------------------------------------------------

double step(Trainer& self, nb::handle given, nb::handle wanted, Timeout timeout,
            Canceller* canceller) {
  const Inputs inputs = self.inputs(given);
  const Inputs targets = self.targets(wanted);
  return self.call({timeout, canceller},
                   [&](twite::Trainer& trainer, const twite::CancelToken& token) {
                     return trainer.step(inputs.tensors(), targets.tensors(),
                                         twite::RunOptions().set_cancel_token(token));
                   });
}

nb::tuple profile_step(Trainer& self, nb::handle given, nb::handle wanted, Timeout timeout) {
  const Inputs inputs = self.inputs(given);
  const Inputs targets = self.targets(wanted);
  return describe_report(
      self.call({timeout}, [&](twite::Trainer& trainer, const twite::CancelToken& token) {
        return trainer.profile(inputs.tensors(), targets.tensors(), &token);
      }));
}

nb::dict gradients(Trainer& self, nb::handle given, nb::handle wanted, Timeout timeout) {
  const Inputs inputs = self.inputs(given);
  const Inputs targets = self.targets(wanted);
  return to_arrays(self.call({timeout}, [&](twite::Trainer& trainer,
                                            const twite::CancelToken& token) {
    return trainer
        .gradients(inputs.tensors(), targets.tensors(), twite::RunOptions().set_cancel_token(token))
        .tensors;
  }));
}

// ---- Whole data sets ---------------------------------------------------------------------------

// `report` hears of each epoch's last batch, or of every batch, and answers whether to stop.
void fit(Trainer& self, nb::handle given, nb::handle wanted, int64_t epochs, int64_t batch_size,
         bool shuffle, nb::handle report, bool every_batch, Timeout timeout, Canceller* canceller) {
  const Inputs inputs = self.inputs(given);
  const Inputs targets = self.targets(wanted);
  SignalPoll poll_signals;
  const auto on_batch = [&](const twite::FitProgress& now) {
    bool stop = false;
    if (every_batch || now.ends_epoch()) {
      with_gil([&] {
        stop = nb::cast<bool>(report(now.epoch, now.batch, now.batches, now.steps, now.loss,
                                     now.mean_loss, now.learning_rate));
      });
    } else {
      poll_signals();
    }
    return stop ? twite::Next::kStop : twite::Next::kContinue;
  };
  self.call({timeout, canceller}, [&](twite::Trainer& trainer, const twite::CancelToken& token) {
    trainer.fit(inputs.tensors(), targets.tensors(),
                {epochs, batch_size, shuffle, on_batch, &token});
  });
}

// Long work that has no callback goes to another thread, so that this one can see a Ctrl-C. Where
// no thread can be had, it is deferred to this one.
template <typename Work>
auto interruptibly(twite::CancelToken& token, const Work& work) {
  auto result = std::async(std::launch::async | std::launch::deferred, work);
  SignalPoll poll_signals;
  try {
    while (result.wait_for(SignalPoll::kInterval) == std::future_status::timeout) poll_signals();
  } catch (...) {
    token.cancel();
    result.wait();
    throw;
  }
  return result.get();
}

nb::tuple evaluate(Trainer& self, nb::handle given, nb::handle wanted, int64_t batch_size,
                   Timeout timeout, Canceller* canceller) {
  const Inputs inputs = self.inputs(given);
  const Inputs targets = self.targets(wanted);
  const twite::Evaluation result =
      self.call({timeout, canceller}, [&](twite::Trainer& trainer, twite::CancelToken& token) {
        twite::FitOptions options;
        options.batch_size = batch_size;
        options.cancel_token = &token;
        return interruptibly(
            token, [&] { return trainer.evaluate(inputs.tensors(), targets.tensors(), options); });
      });
  return nb::make_tuple(result.loss, result.accuracy);
}

// ---- Weights and files -------------------------------------------------------------------------

nb::tuple trainable(Trainer& self) {
  return to_tuple(self.call([](const twite::Trainer& trainer) { return trainer.trainable(); }),
                  describe_spec);
}

nb::dict get_weights(Trainer& self) {
  return to_arrays(self.call([](const twite::Trainer& trainer) { return trainer.weights(); }));
}

void set_weights(Trainer& self, const nb::dict& arrays) {
  const Inputs weights(arrays);
  self.call([&](twite::Trainer& trainer) { trainer.set_weights(weights.tensors()); });
}

void set_learning_rate(Trainer& self, double rate) {
  self.call([&](twite::Trainer& trainer) { trainer.set_learning_rate(rate); });
}

std::unique_ptr<Model> snapshot(Trainer& self) {
  const nb::object lent = self.lent();
  return std::make_unique<Model>(
      self.call([](const twite::Trainer& trainer) { return trainer.snapshot(); }), lent);
}

template <auto kMethod>
auto get_number(Trainer& self) {
  return self.call([](const twite::Trainer& trainer) { return (trainer.*kMethod)(); });
}

template <auto kMethod>
void use_file(Trainer& self, const nb::bytes& path) {
  self.call([file = from_path(path)](twite::Trainer& trainer) { (trainer.*kMethod)(file); });
}

}  // namespace

void define_trainers(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<Trainer>(module, "Trainer")
      .def("__init__", &make_trainer)
      .def("step", &step, any, any, any, any)
      .def("profile", &profile_step, any, any, any)
      .def("gradients", &gradients, any, any, any)
      .def("fit", &fit, any, any, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), any, any)
      .def("evaluate", &evaluate, any, any, nb::arg(), any, any)
      .def("trainable", &trainable)
      .def("steps", &get_number<&twite::Trainer::steps>)
      .def("epochs", &get_number<&twite::Trainer::epochs>)
      .def("learning_rate", &get_number<&twite::Trainer::learning_rate>)
      .def("set_learning_rate", &set_learning_rate)
      .def("weights", &get_weights)
      .def("set_weights", &set_weights)
      .def("snapshot", &snapshot)
      .def("export", &use_file<&twite::Trainer::export_to>)
      .def("save", &use_file<&twite::Trainer::save>)
      .def("restore", &use_file<&twite::Trainer::restore>)
      .def("close", [](Trainer& self) { self.close(); });
}

}  // namespace twite_python

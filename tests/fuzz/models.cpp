// The importers, through to a run. The input's hash picks the options, and what else is done.

#include <functional>
#include <vector>

#include "bundle.h"
#include "harness.h"
#include "targets.h"

namespace twite::fuzz {
namespace {

struct Use {
  const twite_model* model;
  const twite_cancel_token* token;
  uint64_t choice;
};

Owner<twite_tensors> no_tensors() { return own(twite_tensors_destroy, twite_tensors_create); }

Owner<twite_run_options> run_options(const Use& use) {
  auto options = own(twite_run_options_destroy, twite_run_options_create);
  twite_run_options_set_cancel_token(options.get(), use.token);
  return options;
}

void run(const Use& use, const twite_run_options* options, twite_tensors* outputs) {
  const auto inputs = no_tensors();
  if (!set_inputs(use.model, use.choice, inputs.get())) return;
  if (succeeded(twite_model_run(use.model, inputs.get(), outputs, options))) touch(outputs);
}

void run_once(const Use& use) { run(use, run_options(use).get(), no_tensors().get()); }

void run_with_state(const Use& use) {
  const auto state = own(twite_state_destroy, twite_state_create, use.model, nullptr, nullptr, 0);
  const auto report = own(twite_report_destroy, twite_report_create);
  const auto options = run_options(use);
  twite_run_options_set_state(options.get(), state.get());
  twite_run_options_set_profile(options.get(), report.get());
  const auto outputs = no_tensors();
  run(use, options.get(), outputs.get());
  run({use.model, use.token, use.choice / 3}, options.get(), outputs.get());
  succeeded(twite_model_get_placement(use.model, report.get()));
}

void train(const Use& use) {
  const auto options = own(twite_trainer_options_destroy, twite_trainer_options_create);
  twite_trainer_options_set_loss(options.get(), TWITE_LOSS_OUTPUT);
  const auto trainer = own(twite_trainer_destroy, twite_trainer_create, use.model, options.get());
  const auto inputs = no_tensors();
  if (!trainer || !set_inputs(use.model, use.choice, inputs.get())) return;
  succeeded(
      twite_trainer_step(trainer.get(), inputs.get(), nullptr, run_options(use).get(), nullptr));
}

void convert(const Use& use) {
  const auto options = own(twite_export_options_destroy, twite_export_options_create);
  twite_export_options_set_cancel_token(options.get(), use.token);
  const std::string path = empty_folder() + "/model.onnx";
  succeeded(twite_model_export_with_options(use.model, path.c_str(), options.get()));
}

void quantize(const Use& use) {
  const auto options = own(twite_quantizer_options_destroy, twite_quantizer_options_create);
  twite_quantizer_options_set_mode(options.get(), static_cast<int32_t>(use.choice / 64 % 4));
  const auto quantizer =
      own(twite_quantizer_destroy, twite_quantizer_create, use.model, options.get(), use.token);
  const auto inputs = no_tensors();
  if (!quantizer || !set_inputs(use.model, use.choice, inputs.get())) return;
  succeeded(twite_quantizer_calibrate(quantizer.get(), inputs.get(), use.token));
  const std::string path = empty_folder() + "/model.onnx";
  succeeded(twite_quantizer_export(quantizer.get(), path.c_str(), use.token));
}

void load_and_use(std::string_view input,
                  const std::function<twite_status(twite_options*, twite_model**)>& load) {
  static constexpr void (*kUses[])(const Use&) = {run_once, run_once,       run_once, run_once,
                                                  train,    run_with_state, convert,  quantize};
  const uint64_t hash = std::hash<std::string_view>()(input);
  const auto token = short_deadline();
  const auto options = own(twite_options_destroy, twite_options_create);
  twite_options_set_cancel_token(options.get(), token.get());
  twite_options_set_seed(options.get(), 1);
  twite_options_set_threads(options.get(), (hash >> 48) % 16 == 0 ? 2 : 1);
  if ((hash >> 52) % 8 == 0) twite_options_set_backend(options.get(), TWITE_BACKEND_REFERENCE);
  const auto model = own(twite_model_destroy, load, options.get());
  if (!model) return;
  touch(model.get());
  kUses[(hash >> 56) % std::size(kUses)]({model.get(), token.get(), hash});
}

}  // namespace

void use_model(std::string_view input) {
  const std::string file = as_file(input);
  load_and_use(input, [&](const twite_options* options, twite_model** model) {
    return twite_model_load_lent_memory(file.data(), file.size(), options, model);
  });
}

void use_pair(std::string_view input) {
  const std::vector<Member> nets = split_bundle(input);
  if (nets.size() != 2) return use_model(input);
  const std::string& first = nets[0].content;
  const std::string& second = nets[1].content;
  load_and_use(input, [&](const twite_options* options, twite_model** model) {
    return twite_model_load_pair_lent_memory(first.data(), first.size(), second.data(),
                                             second.size(), options, model);
  });
}

void use_model_with_data(std::string_view input) {
  std::vector<Member> files = split_bundle(input);
  if (files.size() != 2) return;
  const auto resolve = [](const char* /*name*/, twite_data_file* file, void* weights) -> int32_t {
    const auto& bytes = *static_cast<const std::string*>(weights);
    return twite_data_file_set_memory(file, bytes.data(), bytes.size());
  };
  load_and_use(input, [&](twite_options* options, twite_model** model) {
    twite_options_set_data_resolver(options, resolve, &files[1].content);
    const std::string& file = files[0].content;
    return twite_model_load_lent_memory(file.data(), file.size(), options, model);
  });
}

}  // namespace twite::fuzz

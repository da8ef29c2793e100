// Saved trainers and agents: each is opened, goes on learning, and is saved again.

#include <fstream>
#include <iterator>
#include <vector>

#include "harness.h"
#include "targets.h"

namespace twite::fuzz {
namespace {

constexpr int64_t kFeatures = 3;
constexpr int64_t kExamples = 6;

Owner<twite_model> small_network() {
  const auto network = own(twite_network_destroy, twite_network_create, &kFeatures, 1);
  twite_network_add_dense(network.get(), 4);
  twite_network_add_batch_norm(network.get());
  twite_network_add_dropout(network.get(), 0.25);
  twite_network_add_dense(network.get(), 2);
  return own(twite_model_destroy, twite_network_build, network.get(), nullptr);
}

Owner<twite_trainer> small_trainer() {
  static const auto model = small_network();
  const auto options = own(twite_trainer_options_destroy, twite_trainer_options_create);
  twite_trainer_options_set_threads(options.get(), 1);
  twite_trainer_options_set_accumulation(options.get(), 2);
  twite_trainer_options_set_warmup(options.get(), 2);
  twite_trainer_options_set_cosine_schedule(options.get(), 8, 0.1);
  return own(twite_trainer_destroy, twite_trainer_create, model.get(), options.get());
}

// Stops after so many batches, which may be in the middle of an epoch.
void fit(twite_trainer* trainer, unsigned batches) {
  const int64_t shape[] = {kExamples, kFeatures};
  const float features[kExamples * kFeatures] = {1, 2, 3, 5, 1, 0, -1, 4, 2, 0, 1};
  const int32_t labels[kExamples] = {0, 1, 1};
  const auto inputs = own(twite_tensors_destroy, twite_tensors_create);
  const auto targets = own(twite_tensors_destroy, twite_tensors_create);
  twite_tensors_set(inputs.get(), "", TWITE_DTYPE_FLOAT32, shape, 2, features, sizeof features);
  twite_tensors_set(targets.get(), "", TWITE_DTYPE_INT32, shape, 1, labels, sizeof labels);
  const auto options = own(twite_fit_options_destroy, twite_fit_options_create);
  twite_fit_options_set_epochs(options.get(), 3);
  twite_fit_options_set_batch_size(options.get(), 2);
  const auto stop = [](const twite_fit_progress*, void* left) -> int32_t {
    return --*static_cast<unsigned*>(left) == 0;
  };
  twite_fit_options_set_callback(options.get(), stop, &batches);
  succeeded(twite_trainer_fit(trainer, inputs.get(), targets.get(), options.get(), nullptr));
}

struct Game {
  std::vector<float> observation;
  int moves = 0;

  static int32_t reset(uint32_t /*seed*/, twite_outcome* outcome, void* game) {
    const std::vector<float>& seen = static_cast<Game*>(game)->observation;
    return twite_outcome_set_running(outcome, 1, seen.data(), seen.size());
  }
  static int32_t step(int32_t action, twite_outcome* outcome, void* state) {
    Game& game = *static_cast<Game*>(state);
    game.observation[0] = static_cast<float>(action + ++game.moves % 3);
    return game.moves % 5 == 0 ? twite_outcome_set_terminated(outcome, -1)
                               : reset(0, outcome, state);
  }
};

void learn(twite_agent* agent, int64_t steps) {
  const twite_agent_info* info = nullptr;
  twite_agent_get_info(agent, &info);
  Game game{std::vector<float>(static_cast<size_t>(info->observation_size), 0.5F)};
  const auto token = short_deadline();
  const auto options = own(twite_learn_options_destroy, twite_learn_options_create);
  twite_learn_options_set_cancel_token(options.get(), token.get());
  succeeded(twite_agent_learn(agent, Game::reset, Game::step, &game, steps, options.get()));
  int32_t action = 0;
  const twite_status status =
      twite_agent_act(agent, game.observation.data(), game.observation.size(), nullptr, 0, &action);
  if (succeeded(status) && (action < 0 || action >= info->actions)) {
    report_fault("an agent chose an action that there is not");
  }
}

Owner<twite_agent> small_agent(unsigned choice) {
  if (choice % 3 == 0) {
    return own(twite_agent_destroy, twite_agent_create_tabular, kFeatures, 2, nullptr);
  }
  const auto options = own(twite_agent_options_destroy, twite_agent_options_create);
  twite_agent_options_set_replay_capacity(options.get(), 12);
  twite_agent_options_set_batch_size(options.get(), 2);
  twite_agent_options_set_warmup_steps(options.get(), 4);
  twite_agent_options_set_n_steps(options.get(), 2);
  twite_agent_options_set_prioritized(options.get(), static_cast<int32_t>(choice / 3 % 2));
  if (choice % 3 == 1) {
    const auto model = small_network();
    return own(twite_agent_destroy, twite_agent_create_dqn_from_model, model.get(), options.get());
  }
  twite_agent_options_set_hidden(options.get(), &kFeatures, 1);
  return own(twite_agent_destroy, twite_agent_create_dqn, kFeatures, 2, options.get());
}

}  // namespace

void use_checkpoint(std::string_view input) {
  const std::string path = write_lone_file("saved.safetensors", input);
  if (const auto agent = own(twite_agent_destroy, twite_agent_load, path.c_str())) {
    learn(agent.get(), 8);
    succeeded(twite_agent_save(agent.get(), path.c_str(), 1));
    return;
  }
  if (input.find("trainer") == std::string_view::npos) return;
  const auto trainer = small_trainer();
  if (!succeeded(twite_trainer_restore(trainer.get(), path.c_str()))) return;
  fit(trainer.get(), 4);
  succeeded(twite_trainer_save(trainer.get(), path.c_str()));
}

std::string example_checkpoint(unsigned choice) {
  const std::string path = empty_folder() + "/saved.safetensors";
  twite_status status = TWITE_OK;
  if (choice % 4 == 0) {
    const auto trainer = small_trainer();
    fit(trainer.get(), 1 + choice / 4 % 4);
    status = twite_trainer_save(trainer.get(), path.c_str());
  } else {
    const auto agent = small_agent(choice / 4);
    learn(agent.get(), 1 + choice % 23);
    status = twite_agent_save(agent.get(), path.c_str(), choice % 4 != 1 ? 1 : 0);
  }
  if (status != TWITE_OK) report_fault(twite_last_error());
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace twite::fuzz

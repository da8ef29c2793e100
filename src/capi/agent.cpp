// Making, using and saving agents.

#include "capi/agent_handles.h"
#include "rl/dqn.h"
#include "rl/table.h"

using namespace twite;
using namespace twite::capi;

namespace {

twite_agent_info info_about(const rl::Agent& agent) {
  const rl::Spaces& spaces = agent.spaces();
  return {agent.kind() == rl::Kind::kTabular ? TWITE_AGENT_KIND_TABULAR : TWITE_AGENT_KIND_DQN,
          spaces.actions, spaces.observation_size,
          static_cast<size_t>(spaces.observation_shape.size()), spaces.observation_shape.data()};
}

twite_status create_agent(rl::Kind kind, const twite_agent_options* options, twite_agent** agent,
                          FunctionRef<std::unique_ptr<rl::Estimator>(const rl::Options&)> make) {
  return guard([&] {
    result(agent, "agent");
    const rl::Options resolved = (options ? options->choices : rl::Choices()).resolve(kind);
    *agent = std::make_unique<twite_agent>(std::make_unique<rl::Agent>(make(resolved))).release();
  });
}

template <class T>
twite_status get_status(const twite_agent* agent, T rl::Status::* field, T* value,
                        const char* name) {
  return guard([&] {
    result(value, name);
    *value = need(agent, "agent").agent->status().*field;
  });
}

rl::Legal legal_of(const uint8_t* legal, size_t actions) {
  return legal == nullptr ? std::nullopt : rl::Legal(rl::Mask(legal, actions));
}

}  // namespace

twite_agent::twite_agent(std::unique_ptr<rl::Agent> made)
    : agent(made.release()), info(info_about(*agent)) {}

twite_status twite_agent_create_tabular(int64_t observation_size, int64_t actions,
                                        const twite_agent_options* options, twite_agent** agent) {
  return create_agent(rl::Kind::kTabular, options, agent, [&](const rl::Options& resolved) {
    return rl::make_table({{observation_size}, actions}, resolved);
  });
}

twite_status twite_agent_create_dqn(int64_t observation_size, int64_t actions,
                                    const twite_agent_options* options, twite_agent** agent) {
  return create_agent(rl::Kind::kDqn, options, agent, [&](const rl::Options& resolved) {
    return rl::make_dqn({{observation_size}, actions}, resolved);
  });
}

twite_status twite_agent_create_dqn_from_model(const twite_model* model,
                                               const twite_agent_options* options,
                                               twite_agent** agent) {
  return create_agent(rl::Kind::kDqnOnModel, options, agent, [&](const rl::Options& resolved) {
    const auto open = need(model, "model").keep_open();
    return rl::make_dqn_on_model(model->model.source(), resolved);
  });
}

void twite_agent_destroy(twite_agent* agent) { delete agent; }

twite_status twite_agent_get_info(const twite_agent* agent, const twite_agent_info** info) {
  return guard([&] {
    result(info, "info");
    *info = &need(agent, "agent").info;
  });
}

twite_status twite_agent_get_steps(const twite_agent* agent, int64_t* steps) {
  return get_status(agent, &rl::Status::steps, steps, "steps");
}

twite_status twite_agent_get_episodes(const twite_agent* agent, int64_t* episodes) {
  return get_status(agent, &rl::Status::episodes, episodes, "episodes");
}

twite_status twite_agent_get_updates(const twite_agent* agent, int64_t* updates) {
  return get_status(agent, &rl::Status::updates, updates, "updates");
}

twite_status twite_agent_get_exploration(const twite_agent* agent, double* chance) {
  return get_status(agent, &rl::Status::exploration, chance, "chance");
}

twite_status twite_agent_explore(twite_agent* agent, const float* observation, size_t size,
                                 const uint8_t* legal, size_t actions, int32_t* action) {
  return guard([&] {
    result(action, "action");
    rl::Agent& asked = *need(agent, "agent").agent;
    *action = static_cast<int32_t>(
        asked.explore(need_array(observation, size, "observation"), legal_of(legal, actions)));
  });
}

twite_status twite_agent_act(const twite_agent* agent, const float* observation, size_t size,
                             const uint8_t* legal, size_t actions, int32_t* action) {
  return guard([&] {
    result(action, "action");
    const rl::Agent& asked = *need(agent, "agent").agent;
    *action = static_cast<int32_t>(
        asked.act(need_array(observation, size, "observation"), legal_of(legal, actions)));
  });
}

twite_status twite_agent_get_q_values(const twite_agent* agent, const float* observation,
                                      size_t size, float* values, size_t actions) {
  return guard([&] {
    const rl::Agent& asked = *need(agent, "agent").agent;
    asked.q_values(need_array(observation, size, "observation"),
                   need_array(values, actions, "values"));
  });
}

twite_status twite_agent_observe(twite_agent* agent, const float* observation, size_t size,
                                 int32_t action, const twite_outcome* outcome,
                                 const twite_cancel_token* token) {
  return guard([&] {
    rl::Agent& taught = *need(agent, "agent").agent;
    taught.observe(need_array(observation, size, "observation"), action,
                   need(outcome, "outcome").get(), token_inside(token));
  });
}

twite_status twite_agent_snapshot(const twite_agent* agent, twite_model** model) {
  return guard([&] {
    result(model, "model");
    *model = std::make_unique<twite_model>(need(agent, "agent").agent->snapshot()).release();
  });
}

twite_status twite_agent_export(const twite_agent* agent, const char* path) {
  return guard(
      [&] { need(agent, "agent").agent->export_to(std::string(need_text(path, "path"))); });
}

twite_status twite_agent_save(const twite_agent* agent, const char* path, int32_t with_replay) {
  return guard([&] {
    need(agent, "agent").agent->save(std::string(need_text(path, "path")), with_replay != 0);
  });
}

twite_status twite_agent_load(const char* path, twite_agent** agent) {
  return guard([&] {
    result(agent, "agent");
    const std::string file(need_text(path, "path"));
    *agent = std::make_unique<twite_agent>(rl::Agent::load(file)).release();
  });
}

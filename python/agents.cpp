// Agents, and environments that are made of Python functions.

#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <tuple>

#include "native.h"

namespace twite_python {
namespace {

class Agent : public Closable<twite::Agent> {
 public:
  // It borrows nothing from a model.
  explicit Agent(twite::Agent agent) : Closable("the agent is closed", std::move(agent), {}) {}
};

twite::AgentOptions to_agent_options(const nb::dict& given) {
  twite::AgentOptions options;
  const auto take = [&]<typename T>(const char* name, std::optional<T>& field) {
    if (given.contains(name)) field = nb::cast<T>(given[name]);
  };
  options.seed = nb::cast<uint64_t>(given["seed"]);
  take("hidden", options.hidden);
  take("discount", options.discount);
  take("learning_rate", options.learning_rate);
  take("decay_updates", options.decay_updates);
  take("exploration_start", options.exploration_start);
  take("exploration_end", options.exploration_end);
  take("exploration_steps", options.exploration_steps);
  take("layer_norm", options.layer_norm);
  take("dueling", options.dueling);
  take("double_q", options.double_q);
  take("n_steps", options.n_steps);
  take("replay_capacity", options.replay_capacity);
  take("batch_size", options.batch_size);
  take("prioritized", options.prioritized);
  take("priority_exponent", options.priority_exponent);
  take("importance_exponent", options.importance_exponent);
  take("warmup_steps", options.warmup_steps);
  take("update_every", options.update_every);
  take("update_count", options.update_count);
  take("target_rate", options.target_rate);
  take("target_every", options.target_every);
  take("averaged_updates", options.averaged_updates);
  take("huber_delta", options.huber_delta);
  take("clip_norm", options.clip_norm);
  take("threads", options.threads);
  return options;
}

template <typename Make>
std::unique_ptr<Agent> make_agent(const Make& make) {
  std::unique_ptr<Agent> agent;
  without_gil([&] { agent = std::make_unique<Agent>(make()); });
  return agent;
}

std::unique_ptr<Agent> create_agent(bool tabular, int64_t size, int64_t actions,
                                    const nb::dict& given) {
  const twite::AgentOptions options = to_agent_options(given);
  return make_agent([&] {
    return tabular ? twite::Agent::tabular(size, actions, options)
                   : twite::Agent::dqn(size, actions, options);
  });
}

std::unique_ptr<Agent> agent_from_model(Model& model, const nb::dict& given) {
  const twite::AgentOptions options = to_agent_options(given);
  return std::make_unique<Agent>(
      model.call([&](const twite::Model& held) { return twite::Agent::dqn(held, options); }));
}

std::unique_ptr<Agent> load_agent(const nb::bytes& path) {
  const std::string file = from_path(path);
  return make_agent([&] { return twite::Agent::load(file); });
}

nb::tuple agent_info(Agent& self) {
  const auto [kind, shape, actions] = self.call([](const twite::Agent& agent) {
    return std::tuple(agent.kind(), agent.observation_shape(), agent.actions());
  });
  return nb::make_tuple(kind == twite::AgentKind::kTabular, nb::tuple(nb::cast(shape)), actions);
}

nb::tuple agent_status(Agent& self) {
  const auto [steps, episodes, updates, exploration] = self.call([](const twite::Agent& agent) {
    return std::tuple(agent.steps(), agent.episodes(), agent.updates(), agent.exploration());
  });
  return nb::make_tuple(steps, episodes, updates, exploration);
}

// From an aligned float32 array.
twite::Observation to_observation(const Buffer& buffer) {
  const Py_buffer& view = buffer.view();
  return {static_cast<const float*>(view.buf), static_cast<size_t>(view.len) / sizeof(float)};
}

twite::LegalMask to_mask(const nb::bytes& mask) {
  return {static_cast<const uint8_t*>(mask.data()), mask.size()};
}

// From the fields that Spaces.outcome gives.
twite::Outcome to_outcome(const nb::tuple& fields) {
  const auto reward = nb::cast<double>(fields[0]);
  if (fields[1].is_none()) return twite::Outcome::terminated(reward);
  const Buffer next(fields[1]);
  twite::Outcome outcome = nb::cast<bool>(fields[2])
                               ? twite::Outcome::truncated(reward, to_observation(next))
                               : twite::Outcome::running(reward, to_observation(next));
  if (!fields[3].is_none()) outcome.set_legal(to_mask(nb::cast<nb::bytes>(fields[3])));
  outcome.set_opponent_next(nb::cast<bool>(fields[4]));
  return outcome;
}

int choose_action(Agent& self, bool explores, nb::handle array, nb::handle legal) {
  const Buffer buffer(array);
  const twite::Observation seen = to_observation(buffer);
  std::optional<twite::LegalMask> mask;
  if (!legal.is_none()) mask = to_mask(nb::cast<nb::bytes>(legal));
  return self.call([&](twite::Agent& agent) {
    if (explores) return mask ? agent.explore(seen, *mask) : agent.explore(seen);
    return mask ? agent.act(seen, *mask) : agent.act(seen);
  });
}

nb::bytes q_values(Agent& self, nb::handle array) {
  const Buffer buffer(array);
  const std::vector<float> values =
      self.call([&](const twite::Agent& agent) { return agent.q_values(to_observation(buffer)); });
  return nb::bytes(values.data(), values.size() * sizeof(float));
}

void observe(Agent& self, nb::handle array, int action, const nb::tuple& fields) {
  const Buffer buffer(array);
  const twite::Outcome outcome = to_outcome(fields);
  self.call({}, [&](twite::Agent& agent, const twite::CancelToken& token) {
    agent.observe(to_observation(buffer), action, outcome, &token);
  });
}

// It is called without the GIL. The interpreter handles Ctrl-C while it runs either function.
class FunctionEnvironment final : public twite::Environment {
 public:
  FunctionEnvironment(nb::handle on_reset, nb::handle on_step) : reset_(on_reset), step_(on_step) {}

  twite::Outcome reset(uint32_t seed) override { return call(reset_, seed); }
  twite::Outcome step(int action) override { return call(step_, action); }

 private:
  static twite::Outcome call(nb::handle function, int64_t argument) {
    std::optional<twite::Outcome> outcome;
    with_gil([&] { outcome = to_outcome(nb::cast<nb::tuple>(function(argument))); });
    return std::move(outcome).value();
  }

  nb::handle reset_;
  nb::handle step_;
};

std::vector<double> learn(Agent& self, nb::handle reset, nb::handle step, int64_t steps,
                          nb::handle report, std::optional<double> timeout, Canceller* canceller) {
  FunctionEnvironment environment(reset, step);
  twite::LearnOptions options;
  if (!report.is_none()) {
    options.callback = [&](const twite::LearnProgress& now) {
      bool stop = false;
      with_gil([&] {
        stop = nb::cast<bool>(report(now.steps, now.episodes, now.episode_steps, now.episode_return,
                                     now.ends_episode, now.exploration, now.loss));
      });
      return stop ? twite::Next::kStop : twite::Next::kContinue;
    };
  }
  return self.call({timeout, canceller}, [&](twite::Agent& agent, const twite::CancelToken& token) {
    options.cancel_token = &token;
    return agent.learn(environment, steps, options);
  });
}

std::unique_ptr<Model> agent_snapshot(Agent& self) {
  return std::make_unique<Model>(
      self.call([](const twite::Agent& agent) { return agent.snapshot(); }), nb::object());
}

void export_agent(Agent& self, const nb::bytes& path) {
  const std::string file = from_path(path);
  self.call([&](const twite::Agent& agent) { agent.export_to(file); });
}

void save_agent(Agent& self, const nb::bytes& path, bool with_replay) {
  const std::string file = from_path(path);
  self.call([&](const twite::Agent& agent) { agent.save(file, with_replay); });
}

}  // namespace

void define_agents(nb::module_& module) {
  nb::class_<Agent>(module, "Agent")
      .def_static("create", &create_agent)
      .def_static("from_model", &agent_from_model)
      .def_static("load", &load_agent)
      .def("info", &agent_info)
      .def("status", &agent_status)
      .def("choose", &choose_action, nb::arg("explores"), nb::arg("observation"),
           nb::arg("legal").none())
      .def("q_values", &q_values)
      .def("observe", &observe)
      .def("learn", &learn, nb::arg("reset"), nb::arg("step"), nb::arg("steps"),
           nb::arg("report").none(), nb::arg("timeout").none(), nb::arg("canceller").none())
      .def("snapshot", &agent_snapshot)
      .def("export", &export_agent)
      .def("save", &save_agent)
      .def("close", [](Agent& self) { self.close(); });
}

}  // namespace twite_python

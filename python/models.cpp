// Models and their states.

#include "native.h"

namespace twite_python {
namespace {

// `sources` has one bytes object, or two for a pair.
void load(Model* self, const nb::tuple& sources, bool are_paths, const nb::tuple& loading,
          std::optional<double> timeout, Canceller* canceller) {
  twite::Options options = to_options(loading);
  std::vector<std::string_view> files;
  for (const nb::handle source : sources) {
    const auto bytes = nb::cast<nb::bytes>(source);
    files.emplace_back(bytes.c_str(), bytes.size());
  }
  std::optional<twite::Model> model;
  within({timeout, canceller}, [&](twite::CancelToken& token) {
    options.cancel_token = &token;
    const std::string_view first = files.at(0);
    const std::string_view second = files.back();
    if (files.size() == 1) {
      model = are_paths ? twite::Model::load(std::string(first), options)
                        : twite::Model::load_lent_memory(first.data(), first.size(), options);
    } else if (are_paths) {
      model = twite::Model::load_pair(std::string(first), std::string(second), options);
    } else {
      model = twite::Model::load_pair_lent_memory(first.data(), first.size(), second.data(),
                                                  second.size(), options);
    }
  });
  new (self) Model(std::move(model).value(), are_paths ? nb::object() : nb::object(sources));
}

nb::tuple model_info(Model& self) {
  return describe_model(self.call([](const twite::Model& model) { return model.info(); }));
}

nb::tuple placement(Model& self) {
  return describe_report(self.call([](const twite::Model& model) { return model.placement(); }));
}

void await_backend(Model& self, std::optional<double> timeout) {
  self.call({timeout}, [](const twite::Model& model, const twite::CancelToken& token) {
    model.await_backend(&token);
  });
}

nb::bytes read_attached_file(Model& self, const nb::str& name) {
  const std::string bytes = self.call([file = from_name(name)](const twite::Model& model) {
    return model.read_attached_file(file);
  });
  return nb::bytes(bytes.data(), bytes.size());
}

twite::State new_state(Model& self, const nb::dict& names) {
  std::vector<twite::StatePair> pairs;
  for (const auto [input, output] : names) pairs.push_back({from_name(input), from_name(output)});
  return self.call([&](const twite::Model& model) { return model.new_state(pairs); });
}

nb::dict run(Model& self, nb::handle given, nb::handle bind, twite::State* state,
             std::optional<double> timeout, Canceller* canceller) {
  const Inputs inputs(given, bind);
  std::optional<twite::Tensors> spare = std::exchange(self.spare_outputs, std::nullopt);
  twite::Tensors outputs = spare ? std::move(*spare) : twite::Tensors();
  self.call({timeout, canceller}, [&](const twite::Model& model, const twite::CancelToken& token) {
    twite::RunOptions options;
    if (state) options.set_state(*state);
    model.run(inputs.tensors(), outputs, options.set_cancel_token(token));
  });
  return to_arrays(std::move(outputs), &self.spare_outputs);
}

nb::tuple profile_run(Model& self, nb::handle given, nb::handle bind, twite::State* state,
                      std::optional<double> timeout) {
  const Inputs inputs(given, bind);
  return describe_report(
      self.call({timeout}, [&](const twite::Model& model, const twite::CancelToken& token) {
        twite::Tensors outputs;
        return model.profile(inputs.tensors(), outputs, &token, state);
      }));
}

}  // namespace

twite::Options to_options(const nb::tuple& loading) {
  twite::Options options;
  options.threads = nb::cast<int>(loading[0]);
  options.backend = twite::backend_from_name(from_name(loading[1]));
  options.precision = twite::precision_from_name(from_name(loading[2]));
  options.strict = nb::cast<bool>(loading[3]);
  options.lazy = nb::cast<bool>(loading[4]);
  options.data_folder = from_path(nb::cast<nb::bytes>(loading[5]));
  for (const nb::handle name : nb::cast<nb::tuple>(loading[6])) {
    options.disable_optimizations.push_back(from_name(name));
  }
  options.seed = nb::cast<std::optional<uint64_t>>(loading[7]);
  options.signature = from_name(loading[8]);
  options.device = from_name(loading[9]);
  if (!loading[10].is_none()) options.cache_folder = from_path(nb::cast<nb::bytes>(loading[10]));
  options.driver_timeout = nb::cast<std::optional<double>>(loading[11]);
  return options;
}

void define_models(nb::module_& module) {
  using twite::State;
  nb::class_<State>(module, "State")
      .def("specs", [](const State& state) { return to_tuple(state.specs(), describe_spec); })
      .def("reset", &State::reset)
      .def("get", [](const State& state,
                     const nb::str& name) { return to_arrays(state.get(from_name(name))); })
      .def("set",
           [](State& state, const nb::dict& arrays) { state.set(Inputs(arrays).tensors()); });

  nb::class_<Model>(module, "Model")
      .def("__init__", &load, nb::arg("sources"), nb::arg("are_paths"), nb::arg("loading"),
           nb::arg("timeout") = nb::none(), nb::arg("canceller") = nb::none())
      .def("info", &model_info)
      .def("run", &run, nb::arg("inputs").none(), nb::arg("bind"), nb::arg("state").none(),
           nb::arg("timeout").none(), nb::arg("canceller").none())
      .def("profile", &profile_run, nb::arg("inputs").none(), nb::arg("bind"),
           nb::arg("state").none(), nb::arg("timeout").none())
      .def("new_state", &new_state)
      .def("read_attached_file", &read_attached_file)
      .def("placement", &placement)
      .def("await_backend", &await_backend, nb::arg("timeout").none())
      .def("close", [](Model& self) {
        self.close();
        self.spare_outputs.reset();
      });
}

}  // namespace twite_python

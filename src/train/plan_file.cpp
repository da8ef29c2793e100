#include "train/plan_file.h"

#include <numeric>

#include "autodiff/autodiff.h"
#include "base/error.h"
#include "formats/lowering/random.h"
#include "train/layers.h"
#include "train/lifting.h"

namespace twite::train {

// The outputs are the chosen one, and then what the model makes of each carried slot.
Graph PlanFile::import_with_slots(const ImportOptions& options) const {
  const Description& model = description();
  const size_t own = subject_.inputs.size();
  ImportOptions inner = options;
  if (!inner.facts.empty()) {
    inner.facts.resize(own);
    inner.facts.resize(own + model.states.size());
  }
  Graph graph = subject_.source.file->import(inner);

  std::vector<Port> inputs(graph.inputs.begin(), graph.inputs.begin() + static_cast<int>(own));
  std::vector<Port> outputs{graph.outputs[subject_.output_place]};
  const auto add = [&](const std::string& name, const Type& type, bool carried) {
    const auto state = static_cast<size_t>(std::ranges::find(model.states, name, &OwnState::name) -
                                           model.states.begin());
    const bool is_state = state < model.states.size();
    if (is_state) {
      retype_input(graph, own + state, type.dtype);
    } else {
      lift(graph, name, type);
    }
    inputs.push_back(is_state ? graph.inputs[own + state] : graph.inputs.back());
    if (!carried) return;
    outputs.push_back(is_state ? graph.outputs[model.outputs.size() + state] : inputs.back());
  };
  for (const Slot& slot : subject_.slots) {
    options.cancellation.poll();
    add(slot.name, {slot.dtype, to_shape(slot.shape())}, slot.kind != Slot::Kind::kTrained);
  }
  add(lowering::kRandomStreamName, lowering::random_stream_type(), false);
  graph.inputs = std::move(inputs);
  graph.outputs = std::move(outputs);
  remove_dead_code(graph);
  if (purpose_ == Purpose::kPredict) freeze_layers(graph);
  return graph;
}

Graph PlanFile::add_objective(const Graph& model, const ImportOptions& options) const {
  Builder builder(options.evaluator);
  Statistics statistics;
  const bool learns = purpose_ == Purpose::kLearn;
  const Rule rule = learns ? set_layer_modes(subject_, model.inputs.size() - 1, statistics)
                           : [](Rewriter&, const Node&, Operands) { return Value(); };
  const std::vector<Value> outputs =
      rewrite_into(builder, model, rule, {options.evaluator, {}, options.cancellation});

  builder.set_origin(std::make_shared<Origin>("loss", "objective"));
  const auto add_input = [&](const char* name, Type type) {
    if (std::ranges::any_of(type.shape,
                            [&](const Size& s) { return builder.depends_on_data(s); })) {
      fail(Code::kUnsupported, "the size of the output ", quote(subject_.output.name),
           " depends on the data, so no ", name, " can fit it; compute the loss in the model");
    }
    const size_t place = builder.graph().inputs.size();
    const auto given = place < options.facts.size() ? options.facts[place].shape : std::nullopt;
    if (given && constant_dims(type.shape).value_or(*given) != *given) {
      fail(Code::kInvalidInput, "the ", name, " must have the shape ", list(type.shape),
           ", since the output ", quote(subject_.output.name), " is ", outputs[0].type(),
           ", but have ", *given);
    }
    return builder.add_input(name, std::move(type));
  };
  for (const Value result : objective_(outputs[0], add_input)) builder.add_output("result", result);

  for (size_t i = 0; learns && i < subject_.carried().size(); ++i) {
    const Slot& slot = subject_.carried()[i];
    Value next = outputs[1 + i];
    if (const auto found = statistics.find(slot.name); found != statistics.end()) {
      const Port& input =
          builder.graph().inputs[subject_.inputs.size() + subject_.trained_count + i];
      next = found->second ? found->second : builder.value(input.value);
    }
    builder.add_output(slot.name, make::cast(next, slot.dtype));
  }
  return builder.finish();
}

Graph PlanFile::import(const ImportOptions& options) const {
  Graph graph = add_objective(import_with_slots(options), options);
  if (purpose_ == Purpose::kPredict) return graph;

  const ModelOptions& model = subject_.source.options;
  const PassOptions passes{options.evaluator, model.disabled_optimizations, options.cancellation,
                           true};
  if (host_backend(model).optimizes) graph = optimize(graph, passes);
  std::vector<size_t> trained(subject_.trained_count);
  std::iota(trained.begin(), trained.end(), subject_.inputs.size());
  return autodiff::differentiate(graph, 0, trained, passes);
}

}  // namespace twite::train

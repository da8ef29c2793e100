#include "formats/tflite/tflite_file.h"

#include "base/error.h"
#include "formats/lowering/obstacles.h"
#include "formats/tflite/list_updates.h"
#include "formats/tflite/roles.h"
#include "formats/tflite/survey.h"
#include "formats/tflite/walk.h"

namespace twite::tflite {
namespace {

// Each size that may change is a symbol of its own, since the file does not say which are equal.
Value add_model_input(Builder& builder, const Spec& spec, InputFacts facts) {
  if (facts.value) facts.shape = facts.value->shape();
  Shape shape;
  if (facts.shape) {
    shape = to_shape(*facts.shape);
  } else if (spec.shape) {
    for (const Spec::Axis& axis : *spec.shape) {
      shape.push_back(axis.size < 0 ? builder.add_symbol(printable(axis.name)) : axis.size);
    }
  }
  const Value input = in_context([&] { return str("input ", quote(spec.name)); },
                                 [&] { return builder.add_input(spec.name, {spec.dtype, shape}); });
  return facts.value ? make::constant(builder, *facts.value) : input;
}

// Any operator may write to a variable tensor, but a state keeps its type.
Value as_it_began(const OwnState& state, Value next) {
  return in_context([&] { return str("the variable ", quote(state.name)); },
                    [&] { return make::reshape(next, to_shape(state.initial->shape())); });
}

class TfliteFile final : public ModelFile {
 public:
  TfliteFile(std::shared_ptr<const ModelInfo> model, size_t signature,
             const Cancellation& cancellation)
      : model_(std::move(model)), survey_(survey(*model_, signature, cancellation)) {}

  const Description& description() const override { return survey_.description; }

  std::unique_ptr<ModelFile> with_signature(size_t index) const override {
    if (index >= model_->signatures.size()) return nullptr;
    return std::make_unique<TfliteFile>(model_, index, Cancellation());
  }

  Graph import(const ImportOptions& options) const override {
    if (!survey_.obstacles.empty()) lowering::fail_with_obstacles(survey_.obstacles);
    Builder builder(options.evaluator);
    std::vector<Value> inputs;
    for (const Spec& spec : description().inputs) {
      inputs.push_back(add_model_input(
          builder, spec, options.facts.empty() ? InputFacts() : options.facts.at(inputs.size())));
    }

    Walk walk{*model_, survey_.resources, survey_.states, options.cancellation};
    std::optional<lowering::RandomStream> random;
    for (const OwnState& state : description().states) {
      const bool draws = state.kind == OwnState::Kind::kRandom;
      walk.state_values.push_back(builder.add_input(
          state.name, draws ? lowering::random_stream_type()
                            : Type{state.initial->dtype(), to_shape(state.initial->shape())}));
      if (draws) walk.random = &random.emplace(walk.state_values.back());
    }

    const Results results = walk.lower(survey_.subgraph, builder, inputs);
    for (size_t i = 0; i < results.size(); ++i) {
      builder.add_output(description().outputs[i].name, results[i]);
    }
    for (size_t i = 0; i < walk.state_values.size(); ++i) {
      const OwnState& state = description().states[i];
      const bool draws = random && state.kind == OwnState::Kind::kRandom;
      builder.add_output(state.name,
                         draws ? random->next_state() : as_it_began(state, walk.state_values[i]));
    }
    return builder.finish();
  }

 private:
  std::shared_ptr<const ModelInfo> model_;
  Survey survey_;
};

}  // namespace

std::unique_ptr<ModelFile> open(const SourcePtr& source, const Cancellation& cancellation) {
  auto model = std::make_shared<ModelInfo>(parse_model(source, cancellation));
  find_list_updates(*model);
  label_weights(*model);
  return std::make_unique<TfliteFile>(std::move(model), 0, cancellation);
}

}  // namespace twite::tflite

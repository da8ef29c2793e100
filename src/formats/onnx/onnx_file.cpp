#include "formats/onnx/onnx_file.h"

#include "base/error.h"
#include "formats/lowering/obstacles.h"
#include "formats/onnx/own_state.h"
#include "formats/onnx/scope.h"
#include "formats/onnx/survey.h"
#include "graph/make.h"

namespace twite::onnx {
namespace {

// Axes of one name share a symbol. Where a file's names mislead, the runtime finds that the inputs
// do not fit, and imports again with their sizes.
Shape declared_shape(Builder& builder, const ValueProto& input,
                     std::map<std::string, Size>& named) {
  if (!input.shape) throw MissingFacts{.sizes = true};
  Shape shape;
  for (const ValueProto::Axis& axis : *input.shape) {
    if (axis.size >= 0) {
      shape.emplace_back(axis.size);
    } else if (const auto found = named.find(axis.name); found != named.end()) {
      shape.push_back(found->second);
    } else {
      const std::string name = axis_name(input, shape.size());
      shape.push_back(builder.add_symbol(printable(name)));
      if (name == axis.name) named.emplace(name, shape.back());
    }
  }
  return shape;
}

std::vector<Value> add_inputs(Builder& builder, const GraphProto& graph,
                              const std::vector<InputFacts>& all_facts) {
  std::map<std::string, Size> named;
  std::vector<Value> inputs;
  for (const ValueProto& input : graph.inputs) {
    InputFacts facts = all_facts.empty() ? InputFacts() : all_facts.at(inputs.size());
    if (facts.value) facts.shape = facts.value->shape();
    const auto describe = [&] { return str("input ", quote(input.name)); };
    const Value value = in_context(describe, [&] {
      if (input.element_type == 0) fail(Code::kInvalidModel, "it has no element type");
      Shape shape = facts.shape ? to_shape(*facts.shape) : declared_shape(builder, input, named);
      return builder.add_input(input.name, {dtype_of(input.element_type), std::move(shape)});
    });
    inputs.push_back(facts.value ? make::constant(builder, *facts.value) : value);
  }
  return inputs;
}

class OnnxFile final : public ModelFile {
 public:
  explicit OnnxFile(ModelProto model) : model_(std::move(model)) {
    const std::vector<OwnState> buffers = lift_states(model_);
    survey_ = survey(model_);
    Description& file = survey_.description;
    draws_ = !file.states.empty();
    file.inputs.resize(file.inputs.size() - buffers.size());
    file.outputs.resize(file.outputs.size() - buffers.size());
    file.states.insert(file.states.begin(), buffers.begin(), buffers.end());
  }

  const Description& description() const override { return survey_.description; }

  Graph import(const ImportOptions& options) const override {
    if (!survey_.obstacles.empty()) lowering::fail_with_obstacles(survey_.obstacles);
    Builder builder(options.evaluator);
    const std::vector<Value> inputs = add_inputs(builder, model_.graph, options.facts);
    std::optional<lowering::RandomStream> random;
    if (draws_) {
      random.emplace(
          builder.add_input(lowering::kRandomStreamName, lowering::random_stream_type()));
    }
    const std::vector<Value> results =
        lower_model(model_, survey_.labels, builder, inputs, random ? &*random : nullptr, options);
    const size_t outputs = survey_.description.outputs.size();
    for (size_t i = 0; i < outputs; ++i) {
      const Spec& spec = survey_.description.outputs[i];
      if (spec.dtype != DType::kUnknown && spec.dtype != results[i].dtype()) {
        fail(Code::kInvalidModel, "output ", quote(spec.name), " is declared as ", spec.dtype,
             ", but the graph computes ", results[i].dtype());
      }
      builder.add_output(spec.name, results[i]);
    }
    for (size_t i = outputs; i < results.size(); ++i) {
      const Value before = inputs[inputs.size() - results.size() + i];
      const std::string& name = survey_.description.states[i - outputs].name;
      if (results[i].dtype() != before.dtype()) {
        fail(Code::kInvalidModel, "the state ", quote(name), " changes its element type");
      }
      builder.add_output(name, make::reshape(results[i], before.shape()));
    }
    if (random) builder.add_output(lowering::kRandomStreamName, random->next_state());
    return builder.finish();
  }

 private:
  ModelProto model_;
  Survey survey_;
  bool draws_ = false;
};

}  // namespace

std::unique_ptr<ModelFile> open(const SourcePtr& source, const DataFiles& data_files,
                                const Cancellation& cancellation) {
  return std::make_unique<OnnxFile>(parse_model(source, data_files, cancellation));
}

}  // namespace twite::onnx

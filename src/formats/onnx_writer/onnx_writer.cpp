#include "formats/onnx_writer/onnx_writer.h"

#include <set>

#include "base/error.h"
#include "formats/onnx_writer/step.h"
#include "formats/spec_notes.h"

namespace twite::onnx_writer {
namespace {

constexpr uint64_t kLargestFile = INT32_MAX;  // Protobuf's limit for a message.

// To a runtime, sizes of one name are equal. So a name goes to only one size.
class AxisNames {
 public:
  void name(Declared& declared, const Spec* spec) {
    const bool has_axes =
        spec != nullptr && spec->shape && spec->shape->size() == declared.shape.size();
    for (size_t axis = 0; axis < declared.shape.size(); ++axis) {
      const Size& size = declared.shape[axis];
      declared.axis_names.push_back(
          size.is_constant() ? "" : name_of(size, has_axes ? (*spec->shape)[axis].name : ""));
    }
  }

 private:
  std::string name_of(const Size& size, std::string wish) {
    for (const auto& [name, known] : sizes_) {
      if (known == size) return name;
    }
    if (wish.empty() || sizes_.contains(wish)) wish = str(size);
    while (!sizes_.emplace(wish, size).second) wish += '_';
    return wish;
  }

  std::map<std::string, Size> sizes_;
};

const Spec* spec_named(const std::vector<Spec>& specs, const std::string& name) {
  const auto found = std::ranges::find(specs, name, &Spec::name);
  return found == specs.end() ? nullptr : &*found;
}

// ONNX does not say what is trained, so its readers guess. An ONNX model's initializers stay that,
// and get the same guess again. But a format that knows its constants can spare them the guess.
void mark_constants(Document& document, const Description& description) {
  if (description.format == "onnx") return;
  std::set<std::string_view> names;
  for (const NamedWeight& weight : description.weights) {
    if (weight.role == NamedWeight::Role::kConstant) names.insert(weight.name);
  }
  for (const OwnState& state : description.states) names.erase(state.name);
  for (Term& term : document.terms) term.is_fixed = term.constant && names.contains(term.name);
}

void fill(Document& document, const Description& description, const Graph& graph) {
  Emitter out(document, document.main);
  AxisNames axes;
  Refs inputs;
  for (size_t i = 0; i + description.states.size() < graph.inputs.size(); ++i) {
    const Type& type = graph.type(graph.inputs[i].value);
    Ref input = inputs.emplace_back(shaped(document.new_term(type.dtype), type.shape));
    input->name = graph.inputs[i].name;
    out.bind_symbols_in(input);
    document.main.inputs.push_back({input, type.shape});
    axes.name(document.main.inputs.back(), spec_named(description.inputs, input->name));
  }
  for (const OwnState& state : description.states) {
    inputs.push_back(state.kind == OwnState::Kind::kBuffer
                         ? document.constant(state.initial, state.name)
                         : out.integers({0, 0}));
  }

  Refs outputs = translate(out, graph, inputs);
  outputs.resize(outputs.size() - description.states.size());
  guard_assumptions(out, graph, outputs);
  out.set_name({});
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = graph.outputs[i];
    out.add_output(outputs[i], graph.type(port.value).shape, port.name);
    axes.name(document.main.outputs.back(), spec_named(description.outputs, port.name));
  }
  mark_constants(document, description);
  document.metadata = metadata_with_notes(description);
}

}  // namespace

void write(const ModelFile& file, const ImportOptions& options, Sink sink) {
  write(import_for_writing(file, options), file.description(), {false, options.cancellation}, sink);
}

void write(const Graph& graph, const Description& description, const GraphOptions& options,
           Sink sink) {
  Document document;
  document.dynamic_products = options.dynamic_products;
  try {
    fill(document, description, graph);
  } catch (const SizeTooComplex&) {
    document.obstacles.emplace_back("its sizes are too intricate; export it with fixed sizes");
  }
  if (!document.obstacles.empty()) {
    const std::set<std::string> distinct(document.obstacles.begin(), document.obstacles.end());
    fail(Code::kUnsupported, "cannot write the model as ONNX:\n  ", join(distinct, "\n  "));
  }
  const Message model = encode(document);
  if (model.size() > kLargestFile) {
    fail(Code::kLimitExceeded, "as ONNX the model would take ", model.size(),
         " bytes, and one ONNX file holds 2 GB; Twite does not write external data");
  }
  model.write(sink, options.cancellation);
}

}  // namespace twite::onnx_writer

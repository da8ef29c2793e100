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

// The value of an input is never taken for a fact, since the file would then ignore that input.
Graph import_for_writing(const ModelFile& file, const ImportOptions& options) {
  ImportOptions attempt{{}, options.evaluator, options.cancellation};
  while (true) {
    try {
      return file.import(attempt);
    } catch (const MissingFacts& missing) {
      std::vector<std::string> names;
      int place = 0;
      for (const Spec& input : file.description().inputs) {
        if (input.optional || std::ranges::count(missing.values, place++) == 0) continue;
        names.push_back(quote(input.name));
      }
      if (!names.empty()) {
        fail(Code::kUnsupported,
             "cannot write the model as ONNX: what it computes depends on the "
             "values of ",
             join(names, " and "), "; export it with those as constants");
      }
    } catch (const SizeTooComplex&) {  // NOLINT(bugprone-empty-catch): as for missing sizes.
    }
    if (!attempt.facts.empty() || options.facts.empty()) {
      fail(Code::kUnsupported,
           "cannot write the model as ONNX: its sizes cannot be worked out before those of its "
           "inputs are known; export it with fixed sizes");
    }
    attempt.facts = options.facts;
    for (InputFacts& facts : attempt.facts) {
      if (facts.value) facts.shape = std::exchange(facts.value, {})->shape();
    }
  }
}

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

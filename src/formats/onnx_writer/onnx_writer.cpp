#include "formats/onnx_writer/onnx_writer.h"

#include <set>

#include "base/error.h"
#include "base/folders.h"
#include "base/mishap.h"
#include "formats/onnx_writer/step.h"
#include "formats/recognize.h"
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

void fill(Document& document, const Description& description, const Graph& graph,
          bool keeps_state) {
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
  const size_t own_outputs = graph.outputs.size() - description.states.size();
  std::vector<size_t> carried;  // Among the graph's outputs.
  for (size_t i = 0; i < description.states.size(); ++i) {
    const OwnState& state = description.states[i];
    const bool changes = graph.outputs[own_outputs + i].value != graph.inputs[inputs.size()].value;
    if (state.kind != OwnState::Kind::kBuffer) {
      inputs.push_back(out.integers({0, 0}));
    } else if (!keeps_state || !changes) {
      inputs.push_back(document.constant(state.initial, state.name));
    } else {
      const Shape shape = to_shape(state.initial->shape());
      Ref input = inputs.emplace_back(shaped(document.new_term(state.initial->dtype()), shape));
      input->name = state.name.empty() ? "state" : state.name;
      document.main.inputs.push_back({input, shape, {}, state.initial});
      carried.push_back(own_outputs + i);
    }
  }

  const Refs results = translate(out, graph, inputs);
  Refs outputs(results.begin(), results.begin() + static_cast<ptrdiff_t>(own_outputs));
  guard_assumptions(out, graph, outputs);
  out.set_name({});
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = graph.outputs[i];
    out.add_output(outputs[i], graph.type(port.value).shape, port.name);
    axes.name(document.main.outputs.back(), spec_named(description.outputs, port.name));
  }
  for (const size_t i : carried) {
    Ref before = inputs[inputs.size() - results.size() + i];
    out.add_output(results[i], before->shape.value(), before->name + ".next");
  }
  mark_constants(document, description);
  document.metadata = metadata_with_notes(description);
}

void compose(Document& document, const Graph& graph, const Description& description,
             const GraphOptions& options) {
  document.dynamic_products = options.dynamic_products;
  try {
    fill(document, description, graph, options.keeps_state);
  } catch (const SizeTooComplex&) {
    document.obstacles.emplace_back("its sizes are too intricate; give its inputs fixed sizes");
  }
  if (document.obstacles.empty()) return;
  const std::set<std::string> distinct(document.obstacles.begin(), document.obstacles.end());
  fail(Code::kUnsupported, "cannot write the model as ONNX:\n  ", join(distinct, "\n  "));
}

void require_one_file(const Message& model) {
  if (model.size() <= kLargestFile) return;
  fail(Code::kLimitExceeded, "as ONNX the model would take ", model.size(),
       " bytes, and one ONNX file holds 2 GB");
}

// An ONNX file can be made again from its model, but a model of another format cannot. That goes
// for those that Twite does not open, too, and for files of weights.
void spare_other_formats(const std::string& path, const Cancellation& cancellation) {
  if (!os::may_be_file(path)) return;
  try {
    if (recognize(open_file(path), cancellation) == Format::kOnnx) return;
  } catch (const Failure& failure) {
    if (is_mishap(failure)) throw;
    if (failure.code() != Code::kUnsupported) return;
  }
  fail(Code::kInvalidArgument, "writing ", quote(path),
       " would replace a model or weights of another format; choose another name");
}

}  // namespace

void write(const ModelFile& file, const ImportOptions& options, Sink sink) {
  Document document;
  compose(document, import_for_writing(file, options), file.description(), {});
  const Message model = encode(document).model;
  require_one_file(model);
  model.write(sink, options.cancellation);
}

bool save(const Graph& graph, const Description& description, const GraphOptions& options,
          const std::string& path) {
  spare_other_formats(path, options.cancellation);
  Document document;
  compose(document, graph, description, options);
  Encoded files = encode(document);
  const std::string data_path = path + ".data";
  if (options.external_data || files.model.size() > kLargestFile) {
    files = encode(document, data_path.substr(data_path.find_last_of("/\\") + 1));
    require_one_file(files.model);
  }
  const bool has_data = files.data.size() != 0;
  if (has_data && os::may_be_file(data_path) && !os::may_be_file(path)) {
    fail(Code::kFile, "the weights would replace ", quote(data_path),
         ", which may belong to another model; remove it, or choose another name");
  }
  const auto fill = [&](Sink sink) { files.model.write(sink, options.cancellation); };
  if (has_data) {
    write_pair(path, fill, data_path,
               [&](Sink sink) { files.data.write(sink, options.cancellation); });
  } else {
    write_file(path, fill);
  }
  return has_data;
}

}  // namespace twite::onnx_writer

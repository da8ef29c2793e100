#include "convert/conversion.h"

#include <cstring>

#include "backends/reference/reference.h"
#include "base/error.h"
#include "formats/onnx_writer/onnx_writer.h"

namespace twite::conversion {
namespace {

// The facts for an import, one for each input of the graph.
class Pins {
 public:
  explicit Pins(const Description& model) : model_(model), facts_(model.inputs.size()) {}

  void pin(const std::string& name, const Dims& shape, const TensorView* value) {
    const std::vector<Spec>& inputs = model_.inputs;
    const auto first = std::ranges::find(inputs, false, &Spec::optional);
    const Spec* input = name.empty() && first != inputs.end() ? &*first : find_spec(inputs, name);
    const auto refuse = [&](const std::string& why) {
      Signature(inputs).fail_with(str("input ", quote(input ? input->name : name), ": ", why));
    };
    if (input == nullptr) return refuse("the model has no such input");
    if (input->optional) refuse("it is unused or was fixed at export, so the file leaves it out");
    const TensorView given{value == nullptr ? input->dtype : value->dtype, shape};
    const bool is_resized = input->resizable && input->shape && given.dtype == input->dtype &&
                            (input->any_rank || std::ssize(*input->shape) == shape.size());
    if (!fits(*input, given) && !is_resized) {
      refuse(str("expected ", type_text(*input), ", but got ", given.dtype, ' ', shape));
    }
    InputFacts& facts = facts_[static_cast<size_t>(input - inputs.data())];
    if (facts.shape) refuse("it is given a shape or a value twice");
    facts.shape = shape;
    if (value == nullptr) return;
    const Tensor& copy = facts.value.emplace(value->dtype, shape);
    if (copy.bytes() != 0) std::memcpy(copy.data(), value->data, copy.bytes());
  }

  std::vector<InputFacts> finish() const {
    std::vector<InputFacts> all;
    for (size_t i = 0; i < facts_.size(); ++i) {
      if (model_.inputs[i].optional) continue;
      all.push_back(facts_[i]);
      if (!facts_[i].shape) all.back().shape = implied_shape(model_.inputs[i]);
    }
    all.resize(all.size() + model_.states.size());
    return all;
  }

 private:
  int64_t size_named(const std::string& name) const {
    for (size_t i = 0; i < facts_.size(); ++i) {
      const auto& axes = model_.inputs[i].shape;
      const auto& shape = facts_[i].shape;
      for (int axis = 0;
           axes && shape && axis < std::min<int64_t>(shape->size(), std::ssize(*axes)); ++axis) {
        if ((*axes)[axis].size < 0 && (*axes)[axis].name == name) return (*shape)[axis];
      }
    }
    return -1;
  }

  // A mask's sizes follow from those of the ids, by their names.
  std::optional<Dims> implied_shape(const Spec& input) const {
    if (!input.shape) return std::nullopt;
    Dims shape;
    for (const Spec::Axis& axis : *input.shape) {
      shape.push_back(axis.size >= 0 ? axis.size : size_named(axis.name));
    }
    return shape.contains(-1) ? std::nullopt : std::optional(shape);
  }

  const Description& model_;
  std::vector<InputFacts> facts_;  // By the description's inputs.
};

}  // namespace

void export_model(const ModelSource& source, const ExportOptions& options,
                  const std::string& path) {
  const Cancellation cancellation{options.token.get()};
  Description description = source.file->description();
  std::vector<InputFacts> pinned;
  if (!options.shapes.empty() || !options.constants.entries().empty()) {
    Pins pins(description);
    for (const auto& [name, shape] : options.shapes) pins.pin(name, shape, nullptr);
    for (const TensorList::Entry& entry : options.constants.entries()) {
      pins.pin(entry.name, entry.tensor.shape, &entry.tensor);
    }
    pinned = pins.finish();
  }
  const Graph graph = onnx_writer::import_for_writing(
      *source.file, {{}, evaluator_under(cancellation), cancellation}, pinned);
  std::erase_if(description.inputs, [&](const Spec& input) {
    return std::ranges::count(graph.inputs, input.name, &Port::name) == 0;
  });
  onnx_writer::save(graph, description,
                    {false, cancellation, options.keeps_state, options.external_data}, path);
}

}  // namespace twite::conversion

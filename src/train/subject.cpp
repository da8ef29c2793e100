#include "train/subject.h"

#include <algorithm>
#include <set>

#include "autodiff/autodiff.h"
#include "backends/reference/reference.h"
#include "base/checked.h"
#include "base/error.h"
#include "base/name_lists.h"
#include "runtime/signature.h"
#include "runtime/variants.h"
#include "train/layers.h"
#include "train/lifting.h"
#include "train/patterns.h"
#include "train/quantized_parts.h"

namespace twite::train {
namespace {

std::string output_names(const Description& description) {
  std::vector<std::string> names;
  for (const Spec& spec : description.outputs) names.push_back(printable(spec.name));
  return join_some(names, ", ");
}

size_t find_output(const Description& description, const std::optional<std::string>& name) {
  const Spec* named = name ? find_spec(description.outputs, *name) : nullptr;
  const auto found = std::ranges::find_if(description.outputs, [&](const Spec& spec) {
    return name ? &spec == named : is_float(spec.dtype) || spec.dtype == DType::kUnknown;
  });
  if (found != description.outputs.end()) {
    return static_cast<size_t>(found - description.outputs.begin());
  }
  if (!name && !description.outputs.empty()) return 0;  // The survey says what is in the way.
  fail(Code::kInvalidArgument, "the model has no output ", quote(name.value_or("")),
       "; its outputs are: ", output_names(description));
}

// As in PyTorch, a weight that gets no gradient is left alone, by weight decay too.
void drop_unreached(std::vector<Choice>& choices, Graph graph, const Subject& subject,
                    std::span<const std::string> patterns) {
  std::vector<size_t> places;
  for (const Choice& choice : choices) {
    places.push_back(graph.inputs.size());
    const Constant& weight = *choice.weight->constant;
    lift(graph, choice.weight->name, {weight.dtype(), to_shape(weight.shape())});
  }
  const std::vector<const Node*> roundings =
      roundings_before(graph, graph.outputs[subject.output_place].value);
  const auto rounding_of = [&](size_t place) { return roundings[graph.inputs[place].value]; };
  const auto is_by_pattern = [&](const Choice& choice) {
    return !patterns.empty() && !patterns[choice.pattern].starts_with('!');
  };
  // The float weights of a quantized backbone are frozen with it, unless they are asked for.
  if (!quantized_weights(graph).empty()) {
    for (auto i = std::ssize(choices) - 1; i >= 0; --i) {
      if (rounding_of(places[i]) == nullptr || is_by_pattern(choices[i])) continue;
      choices.erase(choices.begin() + i);
      places.erase(places.begin() + i);
    }
    if (choices.empty()) fail_quantized("the model's weights are quantized");
  }
  autodiff::Survey survey = autodiff::survey(graph, subject.output_place, places);
  for (const size_t place : places) {
    if (!survey.obstacles.empty() || rounding_of(place) == nullptr) continue;
    survey.obstacles.push_back(describe(rounding_of(place)->origin) + ": it quantizes its input");
  }
  if (!survey.obstacles.empty()) {
    fail(Code::kUnsupported, "these operators have no gradient, and lie between a trainable ",
         "weight and the output ", quote(subject.output.name), ":\n  ",
         join(survey.obstacles, "\n  "),
         "\ntrain only the weights after them, or choose another output");
  }
  std::vector<Choice> reached;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (survey.reach[i] == autodiff::Reach::kFlows) reached.push_back(choices[i]);
  }
  for (const Choice& choice : choices) {
    if (std::ranges::count(reached, choice.pattern, &Choice::pattern) != 0) continue;
    fail(Code::kInvalidArgument, "the output ", quote(subject.output.name), " depends on no weight",
         is_by_pattern(choice) ? str(" that matches ", quote(patterns[choice.pattern]))
                               : " that is trainable",
         subject.description().outputs.size() > 1
             ? str("; the loss may be on any of: ", output_names(subject.description()))
             : "");
  }
  choices = std::move(reached);
}

// Without a graph to tell, any statistic may change.
std::set<std::string> changing_statistics(const Subject& subject,
                                          const std::optional<Graph>& graph) {
  if (graph) return statistics_in_training(*graph, subject);
  std::set<std::string> names;
  for (const NamedWeight& weight : subject.description().weights) {
    if (weight.role == NamedWeight::Role::kStatistic && subject.batch_norm != LayerMode::kFrozen) {
      names.insert(weight.name);
    }
  }
  return names;
}

void add_slot(Subject& subject, Slot::Kind kind, const std::string& name, ConstantPtr initial) {
  const DType dtype = kind == Slot::Kind::kBuffer ? initial->dtype() : DType::kF32;
  const size_t bytes = byte_size(dtype, initial->count());
  subject.slots.push_back({kind, name, std::move(initial), dtype, subject.bytes, bytes});
  const int64_t end =
      checked_add(checked_cast<int64_t>(subject.bytes), checked_cast<int64_t>(bytes));
  subject.bytes = checked_cast<size_t>(round_up(end, kAlignment));
}

}  // namespace

Subject::Subject(ModelSource model, const LearnerOptions& options, const Cancellation& cancellation)
    : source(std::move(model)),
      threads(options.threads > 0 ? options.threads : thread_count(source.options)),
      output_place(find_output(description(), options.output)),
      output(description().outputs[output_place]),
      dropout(options.dropout),
      batch_norm(options.batch_norm) {
  for (const Spec& input : description().inputs) {
    if (!input.optional) inputs.push_back(input);
  }
  for (LayerMode* mode : {&dropout, &batch_norm}) {
    if (*mode == LayerMode::kAuto && description().made_for_training) *mode = LayerMode::kTrain;
  }

  const std::optional<Graph> graph =
      try_import(*source.file, {{}, evaluator_under(cancellation), cancellation});
  std::vector<Choice> choices =
      choose_weights(description(), options.trainable,
                     graph ? quantized_weights(*graph) : std::vector<std::string>());
  if (graph) {
    describe_as(graph->type(graph->outputs[output_place].value), output);
    drop_unreached(choices, *graph, *this, options.trainable);
  }
  axes = find_example_axes(inputs, output, graph ? &*graph : nullptr, options.batch_axis);
  for (const Choice& choice : choices) {
    add_slot(*this, Slot::Kind::kTrained, choice.weight->name, choice.weight->constant);
  }
  trained_count = slots.size();
  trained_bytes = bytes;

  const std::set<std::string> statistics = changing_statistics(*this, graph);
  for (const NamedWeight& weight : description().weights) {
    if (!statistics.contains(weight.name)) continue;
    add_slot(*this, Slot::Kind::kStatistic, weight.name, weight.constant);
  }
  for (const OwnState& state : description().states) {
    if (state.kind != OwnState::Kind::kBuffer || find(state.name) != nullptr) continue;
    add_slot(*this, Slot::Kind::kBuffer, state.name, state.initial);
  }
}

const Slot* Subject::find(std::string_view name) const {
  const auto slot = std::ranges::find(slots, name, &Slot::name);
  return slot == slots.end() ? nullptr : &*slot;
}

int64_t Subject::pieces_of(std::span<const TensorView> given) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& shape = inputs[i].shape;
    const int axis = axes.inputs[i];
    if (!shape || axis == ExampleAxes::kNone || axis >= given[i].shape.size()) continue;
    const int64_t fixed = (*shape)[axis].size;
    const int64_t size = given[i].shape[axis];
    if (fixed <= 0 || size == fixed) continue;
    if (size == 0 || size % fixed != 0) {
      fail(Code::kInvalidInput, "input ", quote(inputs[i].name), ": the size of axis ", axis,
           " was fixed at ", fixed, " at export, so a batch must have a multiple of that, but has ",
           size);
    }
    return size / fixed;
  }
  return 1;
}

}  // namespace twite::train

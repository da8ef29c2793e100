#include "train/example_axes.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/function_ref.h"
#include "runtime/signature.h"

namespace twite::train {
namespace {

using SpecAxes = std::span<const Spec::Axis>;

SpecAxes axes_of(const Spec& spec) { return spec.shape ? SpecAxes(*spec.shape) : SpecAxes(); }

// As a size of the graph prints.
std::string size_text(const Spec::Axis& axis) { return axis.size < 0 ? axis.name : str(axis.size); }

bool has_at(SpecAxes axes, int place, const Spec::Axis& axis) {
  return place < std::ssize(axes) && size_text(axes[place]) == size_text(axis);
}

// `likely` if it fits, and otherwise the first that does.
int find_axis(SpecAxes axes, int likely, FunctionRef<bool(const Spec::Axis&)> fits) {
  if (likely < std::ssize(axes) && fits(axes[likely])) return likely;
  const auto found = std::ranges::find_if(axes, fits);
  return found == axes.end() ? ExampleAxes::kNone : static_cast<int>(found - axes.begin());
}

int find_same(SpecAxes axes, int likely, const Spec::Axis& wanted) {
  return find_axis(axes, likely,
                   [&](const Spec::Axis& axis) { return size_text(axis) == size_text(wanted); });
}

int axis_called_batch(const Spec& spec) {
  return find_axis(axes_of(spec), 0, [](const Spec::Axis& axis) {
    return axis.size < 0 && axis.name.find("batch") != std::string::npos;
  });
}

// The sizes along which positions see each other, as a sequence's do and examples do not. A fixed
// size may be anything's, so it counts only at an operator that is made for sequences, or at a
// square of attention scores.
std::set<std::string> mixed_sizes(const Graph& graph) {
  std::set<std::string> sizes;
  for (const Node& node : graph.nodes) {
    const auto shape = [&](size_t operand) -> const Shape& {
      return graph.type(node.inputs[operand]).shape;
    };
    const auto add_if_free = [&](const Size& size) {
      if (!size.constant()) sizes.insert(str(size));
    };
    if (node.as<op::Attention>() != nullptr) {
      sizes.insert(str(shape(1)[2]));
    } else if (const auto* loop = node.as<op::Loop>(); loop != nullptr && loop->trips) {
      sizes.insert(str(*loop->trips));
    } else if (const auto* cumulative = node.as<op::Cumulative>()) {
      sizes.insert(str(shape(0)[cumulative->axis]));
    } else if (const auto* softmax = node.as<op::Softmax>()) {
      const Shape& scores = shape(0);
      const int axis = softmax->axis;
      add_if_free(scores[axis]);
      if (axis >= 2 && scores[axis - 1] == scores[axis]) sizes.insert(str(scores[axis]));
    } else if (const auto* product = node.as<op::MatMul>()) {
      add_if_free(shape(0)[shape(0).size() - (product->transpose_a ? 2 : 1)]);
    } else if (node.as<op::Conv>() != nullptr) {
      std::for_each(shape(0).begin() + 1, shape(0).end(), add_if_free);
    }
  }
  sizes.erase("1");
  return sizes;
}

// Whether the axes are [steps, batch, ...], as PyTorch's recurrent and attention layers prefer.
bool has_steps_first(SpecAxes lead, std::span<const Spec> inputs, const Spec& output,
                     const Graph* graph) {
  if (lead.size() < 2 || lead[0].size == 1) return false;
  const Spec::Axis& first = lead[0];
  const Spec::Axis& second = lead[1];
  const std::set<std::string> mixed =
      graph == nullptr ? std::set<std::string>() : mixed_sizes(*graph);
  if (mixed.contains(size_text(second))) return false;

  const SpecAxes result = axes_of(output);
  const bool keeps_first = has_at(result, 0, first);
  const bool drops_first = !keeps_first && has_at(result, 0, second);
  if (mixed.contains(size_text(first))) {
    const bool keeps_both = keeps_first && has_at(result, 1, second);
    return keeps_both || drops_first || (result.empty() && second.size <= 1);
  }
  if (drops_first) return second.size < 0 || result.size() > 1;
  // Lengths, say, which come one for each example.
  return first.size < 0 && second.size < 0 && (result.empty() || has_at(result, 1, second)) &&
         std::ranges::any_of(
             inputs,
             [&](const Spec& input) {
               return has_at(axes_of(input), 0, second) && !has_at(axes_of(input), 1, second);
             });
}

}  // namespace

ExampleAxes find_example_axes(std::span<const Spec> inputs, const Spec& output, const Graph* graph,
                              std::optional<int> chosen) {
  ExampleAxes found;
  auto leader = std::ranges::find_if(
      inputs, [&](const Spec& input) { return !chosen && axis_called_batch(input) >= 0; });
  if (leader != inputs.end()) {
    chosen = axis_called_batch(*leader);
  } else {
    leader = std::ranges::find_if(
        inputs, [](const Spec& input) { return !input.shape || !input.shape->empty(); });
  }
  const SpecAxes lead = leader == inputs.end() ? SpecAxes() : axes_of(*leader);
  const int place = chosen ? *chosen : has_steps_first(lead, inputs, output, graph) ? 1 : 0;
  if (!lead.empty() && place >= std::ssize(lead)) {
    fail(Code::kInvalidArgument, "the batch axis is ", place, ", but the input ",
         quote(leader->name), " is ", type_text(*leader));
  }
  const Spec::Axis batch = lead.empty() ? Spec::Axis() : lead[place];
  found.fixed = std::max<int64_t>(batch.size, 0);

  // A file may give the batch another name in each input.
  const auto is_new = [&](const Spec::Axis& axis) {
    return axis.size < 0 && find_same(lead, 0, axis) == ExampleAxes::kNone;
  };
  for (const Spec& input : inputs) {
    const SpecAxes axes = axes_of(input);
    const bool like_lead = axes.size() >= lead.size() || has_at(axes, 0, lead[0]);
    int axis = input.shape ? find_same(axes, like_lead ? place : 0, batch) : place;
    if (axis == ExampleAxes::kNone) axis = find_axis(axes, place, is_new);
    found.inputs.push_back(axis);
  }
  const SpecAxes result = axes_of(output);
  const bool like_input = !lead.empty() && has_at(result, 0, lead[0]);
  if (place > 0) found.output = std::max(find_same(result, like_input ? place : 0, batch), 0);
  return found;
}

std::vector<Spec> with_free_batch(std::vector<Spec> inputs, const ExampleAxes& axes) {
  auto axis = axes.inputs.begin();
  for (Spec& spec : inputs) {
    if (spec.optional) continue;
    const int place = *axis++;
    if (place == ExampleAxes::kNone || !spec.shape) continue;
    Spec::Axis& batch = (*spec.shape)[place];
    if (batch.size > 0) batch.name = batch.size == 1 ? "batch" : str(batch.size, " * n");
    batch = {.name = batch.name};
  }
  return inputs;
}

}  // namespace twite::train

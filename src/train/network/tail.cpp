#include "train/network/tail.h"

#include <algorithm>

#include "base/error.h"

namespace twite::train {
namespace {

template <class... Parts>
[[noreturn]] void fail_to_replace(const Parts&... why) {
  fail(Code::kUnsupported, "there is no last layer to replace, since ", why...,
       "; put the head on top of the output, or choose another output");
}

// Marks all that is computed from the marked values, except by `barrier`.
std::vector<bool> marks_spread(const Graph& graph, std::vector<bool> marks,
                               const Node* barrier = nullptr) {
  for (const Node& node : graph.nodes) {
    const auto is_marked = [&](ValueId id) -> bool { return marks[id]; };
    if (&node == barrier || std::ranges::none_of(node.inputs, is_marked)) continue;
    for (const ValueId id : node.outputs) marks[id] = true;
  }
  return marks;
}

std::vector<bool> input_marks(const Graph& graph) {
  std::vector<bool> marks(graph.values.size());
  for (const Port& port : graph.inputs) marks[port.value] = true;
  return marks;
}

const Node& last_layer(const Graph& graph, ValueId output) {
  const std::vector<bool> data = marks_spread(graph, input_marks(graph));
  std::vector<bool> named;
  for (const ValueInfo& info : graph.values) named.push_back(info.constant && !info.name.empty());
  for (const Node& node : graph.nodes) {
    if (node.as<op::Dequantize>() != nullptr && !data[node.outputs[0]])
      named[node.outputs[0]] = true;
  }
  named = marks_spread(graph, std::move(named));
  std::vector<bool> needed(graph.values.size());
  needed[output] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId id) -> bool { return needed[id]; })) {
      continue;
    }
    const bool is_product = epilogue_of(node->op) != nullptr;
    if (is_product && data[node->inputs[0]] && named[node->inputs[1]] && !data[node->inputs[1]]) {
      return *node;
    }
    for (const ValueId id : node->inputs) needed[id] = true;
  }
  fail_to_replace("no dense layer or convolution leads to it");
}

// Whether it leaves each element in its place: a bias, an activation, a softmax in pieces, or
// a function that is looked up in a table.
bool keeps_places(const Graph& graph, const Node& node) {
  if (node.as<op::Gather>() != nullptr) {
    const ValueId table = node.inputs[0];
    return graph.values[table].constant && graph.type(table).shape.size() == 1;
  }
  return is_any_of<op::Map, op::Binary, op::Select, op::Cast, op::Quantize, op::Dequantize,
                   op::Softmax, op::Normalize, op::Detach, op::Dropout, op::BatchNorm>(node.op);
}

// Logits, and the axis of their classes.
struct Scores {
  Value value;
  int axis = 0;
};

// The classes must stay an axis of their own. A single one may have been squeezed away.
Scores reshaped_scores(const Scores& x, const Shape& before, Shape after) {
  const auto outer = [](const Shape& shape, int axis) {
    return product(std::span(shape).first(static_cast<size_t>(axis)));
  };
  const auto rank = static_cast<int>(after.size());
  for (const bool squeezed : {false, true}) {
    // Axis 0 comes last, since a batch of 1 looks like a single class.
    for (int step = 1; step <= rank + 1; ++step) {
      const int axis = step % (rank + 1);
      const bool fits = squeezed ? before[x.axis] == 1
                                 : axis < rank && after[axis] == before[x.axis] &&
                                       (axis > 0 || before[x.axis] != 1);
      if (!fits || outer(after, axis) != outer(before, x.axis)) continue;
      if (squeezed) after.insert(after.begin() + axis, 1);
      after[axis] = x.value.size(x.axis);
      return {make::reshape(x.value, std::move(after)), axis};
    }
  }
  return {};
}

// Absent if the node cannot serve another number of classes.
Scores repeated(const Node& node, const Rewriter& copy, const Scores& x) {
  if (keeps_places(copy.source(), node)) return x;
  const Shape& before = copy.source().type(node.inputs[0]).shape;
  const Shape& after = copy.source().type(node.outputs[0]).shape;
  if (node.as<op::Reshape>() != nullptr) return reshaped_scores(x, before, after);
  if (x.value.rank() != std::ssize(before)) return {};
  Op op = node.op;
  int axis = x.axis;
  std::vector<Value> operands{x.value};
  if (const auto* transpose = node.as<op::Transpose>()) {
    axis = static_cast<int>(inverse_permutation(transpose->order)[axis]);
  } else if (const auto* reduce = node.as<op::Reduce>()) {
    if (reduce->axes.contains(axis)) return {};
  } else if (node.as<op::Pool>() != nullptr) {
    if (axis != x.value.rank() - 1) return {};
  } else if (const auto* gather = node.as<op::Gather>()) {
    if (gather->axis == axis || gather->elementwise) return {};
    operands.push_back(copy.mapped(node.inputs[1]));
    if (gather->axis < axis) axis += operands[1].rank() - 1;
  } else if (auto* slice = std::get_if<op::Slice>(&op)) {
    slice->shape[axis] = x.value.size(axis);
  } else if (auto* resize = std::get_if<op::Resize>(&op)) {
    std::erase_if(resize->axes, [&](const op::Resize::Axis& along) { return along.axis == axis; });
  } else {
    return {};
  }
  if (after[axis] != before[x.axis]) return {};
  return {copy.builder().add(std::move(op), operands), axis};
}

}  // namespace

Tail find_tail(const Graph& graph, ValueId output) {
  Tail tail{&last_layer(graph, output)};
  std::vector<bool> through(graph.values.size());
  through[tail.layer->outputs[0]] = true;
  through = marks_spread(graph, std::move(through));
  const std::vector<bool> around = marks_spread(graph, input_marks(graph), tail.layer);
  for (const Node* node = graph.producer(output); node != tail.layer;) {
    tail.rest.push_back(node);
    // Labels are made from logits, so all from there on goes.
    if (is_any_of<op::ArgReduce, op::TopK>(node->op)) tail.rest.clear();
    ValueId next = node->inputs[0];
    if (keeps_places(graph, *node)) {
      const auto is_whole = [&](ValueId id) {
        return through[id] && graph.type(id).shape == graph.type(node->outputs[0]).shape;
      };
      const auto whole = std::ranges::find_if(node->inputs, is_whole);
      next = whole == node->inputs.end() ? kNoValue : *whole;
      const auto is_other = [&](ValueId id) { return id != next && around[id]; };
      const bool joins = is_any_of<op::Binary, op::Select>(node->op);
      if (joins && std::ranges::any_of(node->inputs, is_other)) next = kNoValue;
    }
    if (next == kNoValue || !through[next] || node->as<op::Concat>() != nullptr) {
      fail_to_replace(describe(node->origin), " joins the result of ", describe(tail.layer->origin),
                      " with something else");
    }
    node = graph.producer(next);
  }
  std::ranges::reverse(tail.rest);
  return tail;
}

Value repeat_tail(const Tail& tail, const Rewriter& copy, Value logits) {
  Scores scores{logits, logits.rank() - 1};
  for (const Node* node : tail.rest) {
    copy.builder().set_origin(node->origin);
    scores = repeated(*node, copy, scores);
    if (!scores.value) {
      fail_to_replace(describe(node->origin), " depends on the number of outputs of ",
                      describe(tail.layer->origin));
    }
  }
  return scores.value;
}

}  // namespace twite::train

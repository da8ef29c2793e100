#include "formats/onnx_writer/step.h"

#include "base/error.h"
#include "formats/tensor_names.h"
#include "graph/decompose.h"
#include "graph/visit.h"

namespace twite::onnx_writer {
namespace {

// Runtimes often get an empty result wrong, and it needs no computing.
bool gives_nothing(const Step& step) {
  return step.node.outputs.size() == 1 && !step.node.as<op::If>() && !step.node.as<op::Loop>() &&
         std::ranges::count(step.result().shape, Size(0)) != 0;
}

Refs say_any(const Step& step) {
  if (gives_nothing(step)) {
    return {
        step.out.cast(filled(step.out, DType::kF32, 0, step.result().shape), step.result().dtype)};
  }
  return visit_op(
      [&](const auto& op) -> Refs {
        if constexpr (requires { say(op, step); }) {
          return {say(op, step)};
        } else {
          if (has_decomposition(step.node.op)) return {step.decomposed()};
          fail(Code::kUnsupported, "ONNX has no operator for ", op_name(step.node.op));
        }
      },
      step.node.op);
}

// After an obstacle, placeholders let the walk go on and find the others.
Refs say_or_note(const Step& step) {
  Document& document = step.out.document();
  try {
    return say_any(step);
  } catch (const Failure& failure) {
    if (failure.code() != Code::kUnsupported) throw;
    document.obstacles.push_back(
        step.node.origin ? str(describe(step.node.origin), ": ", failure.what()) : failure.what());
  }
  Refs placeholders;
  for (const ValueId id : step.node.outputs) {
    placeholders.push_back(document.new_term(step.graph.type(id).dtype));
  }
  return placeholders;
}

}  // namespace

Refs translate(Emitter& out, const Graph& graph, const Refs& inputs) {
  Refs terms(graph.values.size());
  for (size_t id = 0; id < terms.size(); ++id) {
    const ValueInfo& value = graph.values[id];
    if (value.constant) terms[id] = out.document().constant(value.constant, value.name);
  }
  for (size_t i = 0; i < inputs.size(); ++i) terms[graph.inputs[i].value] = inputs[i];

  const std::vector<int> uses = count_uses(graph);
  const std::vector<std::string> names = result_names(graph);
  for (const Node& node : graph.nodes) {
    out.set_name(node.origin ? node.origin->name : "");
    const Refs results = say_or_note({out, graph, terms, uses, node});
    for (size_t i = 0; i < results.size(); ++i) {
      terms[node.outputs[i]] = shaped(results[i], graph.type(node.outputs[i]).shape);
      if (results[i]->label.empty()) results[i]->label = names[node.outputs[i]];
      out.bind_symbols_in(results[i]);
    }
  }
  Refs outputs;
  for (const Port& port : graph.outputs) outputs.push_back(terms[port.value]);
  return outputs;
}

Refs Step::operands() const {
  Refs all;
  for (const ValueId id : node.inputs) all.push_back(terms[id]);
  return all;
}

std::optional<double> Step::uniform_value(size_t operand) const {
  ValueId id = node.inputs[operand];
  for (const Node* producer = graph.producer(id);
       producer != nullptr && (producer->as<op::Reshape>() || producer->as<op::Broadcast>());
       producer = graph.producer(id)) {
    id = producer->inputs[0];
  }
  Ref x = terms[id];
  if (!x->constant || !x->name.empty() || x->constant->count() != 1) return std::nullopt;
  return x->constant->load().to_floats()[0];
}

Ref Step::expand(FunctionRef<Value(Values)> build) const {
  Builder builder;
  builder.set_origin(node.origin);
  std::vector<Value> inputs;
  for (size_t i = 0; i < count(); ++i) inputs.push_back(builder.add_input({}, type(i)));
  builder.add_output({}, build(inputs));
  return translate(out, builder.finish(), operands())[0];
}

Ref Step::decomposed() const {
  return expand([&](Values operands) { return decompose(node.op, operands)[0]; });
}

Dims channels_first_order(int rank) {
  Dims order{0, rank - 1};
  for (int axis = 1; axis < rank - 1; ++axis) order.push_back(axis);
  return order;
}

Ref as_image(Emitter& out, Ref x, const Shape& shape) {
  const Dims order = channels_first_order(static_cast<int>(shape.size()));
  Ref image = out.transpose(shaped(x, permuted(shape, order)), inverse_permutation(order));
  image->is_image = image->transposed == x;
  return image;
}

Layout::Layout(const Step& step) : step_(step), order_(Dims::range(step.result().rank())) {
  if (std::ranges::any_of(step.operands(), [](Ref x) { return x->is_image; })) {
    order_ = channels_first_order(order_.size());
  }
}

Ref Layout::leave(Ref result) const {
  const bool unchanged = order_ == Dims::range(order_.size());
  return unchanged ? result : as_image(step_.out, result, step_.result().shape);
}

Ref unpadded(Emitter& out, Ref x) {
  const Shape& shape = x->shape.value();
  const bool cheap = x->constant ? x->name.empty() : x->reshaped != nullptr;
  if (!cheap) return x;
  const auto first = std::ranges::find_if(shape, [](const Size& size) { return size != 1; });
  if (x->constant) return out.reshape(x, {first, shape.end()});
  const Shape& source = x->reshaped->shape.value();
  const bool is_tail = source.size() <= shape.size() && std::ssize(source) >= shape.end() - first &&
                       std::equal(source.rbegin(), source.rend(), shape.rbegin());
  return is_tail ? x->reshaped : x;
}

}  // namespace twite::onnx_writer

// If, Loop, and sizes that come from data.
#include "formats/onnx_writer/step.h"

namespace twite::onnx_writer {
namespace {

// The region's first `own` inputs become the subgraph's. It reads the rest, which are the node's
// last operands, from the graph around it.
std::shared_ptr<Body> subgraph(const Step& step, const Graph& region, size_t own) {
  auto body = std::make_shared<Body>();
  Document& document = step.out.document();
  Emitter out(document, *body, &step.out);
  Refs inputs;
  for (size_t i = 0; i < region.inputs.size(); ++i) {
    if (i >= own) {
      inputs.push_back(step[step.count() - region.inputs.size() + i]);
      continue;
    }
    const Type& type = region.type(region.inputs[i].value);
    inputs.push_back(shaped(document.new_term(type.dtype), type.shape));
    body->inputs.push_back({inputs.back(), type.shape});
    out.bind_symbols_in(inputs.back());
  }
  Refs outputs = translate(out, region, inputs);
  guard_assumptions(out, region, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    out.add_output(outputs[i], region.type(region.outputs[i].value).shape);
  }
  return body;
}

std::vector<DType> result_types(const Step& step) {
  std::vector<DType> dtypes;
  for (const ValueId id : step.node.outputs) dtypes.push_back(step.graph.type(id).dtype);
  return dtypes;
}

}  // namespace

Refs say(const op::Measure& op, const Step& step) {
  Emitter& out = step.out;
  const int64_t count = product(step.type(0).shape).constant().value();
  Ref all = out.reshape(out.cast(step[0], DType::kI64), {count});
  for (int i = 0; i < count; ++i) {
    out.bind(op.first_symbol + i,
             count == 1 ? all : out.add("Gather", DType::kI64, {all, out.integers({i})}));
  }
  return {};
}

Refs say(const op::If& op, const Step& step) {
  return step.out.add_many("If", result_types(step), {step[0]},
                           {{"then_branch", subgraph(step, *op.then_branch, 0)},
                            {"else_branch", subgraph(step, *op.else_branch, 0)}});
}

Refs say(const op::Loop& op, const Step& step) {
  const size_t own = 2 + static_cast<size_t>(op.carried);
  Refs inputs = step.operands();
  inputs.resize(own);
  Emitter& out = step.out;
  Refs results =
      out.add_many("Loop", result_types(step), inputs, {{"body", subgraph(step, *op.body, own)}});
  // After no trips, a runtime cannot know the items' free sizes.
  for (size_t i = 0; i < results.size(); ++i) {
    const Shape& shape = step.graph.type(step.node.outputs[i]).shape;
    out.bind_symbols_in(shaped(results[i], shape));
    if (i + 2 < own || shape[0].constant() > 0 || constant_dims({shape.begin() + 1, shape.end()}))
      continue;
    results[i] =
        out.compute("Reshape", kMovable, {results[i], out.sizes(shape)}, {{"allowzero", 1}}, 1);
  }
  return results;
}

}  // namespace twite::onnx_writer

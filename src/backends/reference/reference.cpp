#include "backends/reference/reference.h"

#include <cstring>

#include "backends/reference/plan.h"
#include "base/error.h"
#include "graph/decompose.h"
#include "graph/visit.h"

namespace twite {
namespace reference {
namespace {

std::vector<Slot> slots_of(const Graph& graph, const std::vector<ValueId>& ids) {
  std::vector<Slot> slots;
  slots.reserve(ids.size());
  for (const ValueId id : ids) slots.push_back({graph.type(id).dtype, {}});
  return slots;
}

std::vector<Slot> with_shapes(std::vector<Slot> slots, std::span<const Dims> shapes) {
  for (size_t i = 0; i < slots.size(); ++i) slots[i].shape = shapes[i];
  return slots;
}

class ScalarStep final : public Step {
 public:
  ScalarStep(Plan plan, std::vector<Slot> inputs, std::vector<Slot> outputs)
      : plan_(std::move(plan)), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}

  ScratchSize scratch_size() const override {
    return {byte_size(DType::kF64, plan_.scratch_numbers)};
  }

  void run(const RunContext& context) const override {
    Call call(inputs_, outputs_, context);
    // An odd number of 4-bit elements leaves half a byte that no kernel writes.
    const Output y = call.out();
    if (dtype_bits(y.dtype) == 4 && y.count() % 2 == 1) y.set(y.count(), int64_t{0});
    plan_.run(call);
  }

 private:
  Plan plan_;
  std::vector<Slot> inputs_;
  std::vector<Slot> outputs_;
};

class ScalarKernel final : public Kernel {
 public:
  ScalarKernel(const Graph& graph, const Node& node)
      : op_(node.op),
        inputs_(slots_of(graph, node.inputs)),
        outputs_(slots_of(graph, node.outputs)) {}

  std::string name() const override { return "scalar"; }

  std::unique_ptr<Step> bind(const BindContext& context) const override {
    const auto plan_if_primitive = [&](const auto& op) -> Plan {
      if constexpr (requires { plan(op, context); }) {
        return plan(op, context);
      } else {
        fail(Code::kInternal, "the reference backend has no kernel for ", op_name(op_));
      }
    };
    return std::make_unique<ScalarStep>(visit_op(plan_if_primitive, op_),
                                        with_shapes(inputs_, context.inputs),
                                        with_shapes(outputs_, context.outputs));
  }

 private:
  Op op_;
  std::vector<Slot> inputs_;
  std::vector<Slot> outputs_;
};

class ReferenceBackend final : public Backend {
 public:
  const char* name() const override { return "reference"; }

  bool takes_whole(const Graph& /*graph*/, const Node& node) const override {
    return !has_decomposition(node.op);
  }

  std::unique_ptr<Kernel> compile(const Graph& graph, const Node& node,
                                  const CompileContext& /*context*/) const override {
    return std::make_unique<ScalarKernel>(graph, node);
  }
};

std::vector<Tensor> evaluate_primitive(const Graph& graph, const Node& node,
                                       std::span<const Tensor> operands,
                                       const Cancellation& cancellation) {
  cancellation.poll();
  std::vector<Dims> input_shapes;
  std::vector<const void*> inputs;
  for (const Tensor& operand : operands) {
    input_shapes.push_back(operand.shape());
    inputs.push_back(operand.data());
  }
  std::vector<Tensor> results;
  std::vector<Dims> output_shapes;
  std::vector<void*> outputs;
  bool all_empty = true;
  for (const ValueId id : node.outputs) {
    const std::optional<Dims> shape = constant_dims(graph.type(id).shape);
    if (!shape) fail(Code::kInternal, "cannot evaluate a result of ", graph.type(id));
    const Tensor& result = results.emplace_back(graph.type(id).dtype, *shape);
    output_shapes.push_back(*shape);
    outputs.push_back(result.data());
    all_empty = all_empty && result.count() == 0;
  }
  if (all_empty) return results;
  if (node.as<op::Reshape>() != nullptr) {
    std::memcpy(outputs[0], inputs[0], byte_size(results[0].dtype(), results[0].count()));
    return results;
  }

  const ScalarKernel kernel(graph, node);
  const std::unique_ptr<Step> step = kernel.bind({input_shapes, output_shapes, {}});
  const Buffer scratch(step->scratch_size().shared);
  Team team(1, cancellation);
  step->run({inputs, outputs, {scratch.data()}, team});
  return results;
}

std::vector<Tensor> evaluate_composite(const Op& op, std::span<const Tensor> operands,
                                       const Cancellation& cancellation) {
  Builder builder;
  std::vector<Value> arguments;
  for (const Tensor& operand : operands) {
    arguments.push_back(builder.add_constant(constant_from(operand)));
  }
  for (const Value result : decompose(op, arguments)) builder.add_output("result", result);
  const Graph graph = builder.finish();

  std::vector<Tensor> values(graph.values.size());
  const auto value_of = [&](ValueId id) {
    return graph[id].constant ? graph[id].constant->load() : values[static_cast<size_t>(id)];
  };
  for (const Node& node : graph.nodes) {
    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) inputs.push_back(value_of(id));
    const std::vector<Tensor> outputs = evaluate_primitive(graph, node, inputs, cancellation);
    for (size_t i = 0; i < outputs.size(); ++i) {
      values[static_cast<size_t>(node.outputs[i])] = outputs[i];
    }
  }
  std::vector<Tensor> results;
  results.reserve(graph.outputs.size());
  for (const Port& port : graph.outputs) results.push_back(value_of(port.value));
  return results;
}

}  // namespace
}  // namespace reference

const Backend& reference_backend() {
  static const reference::ReferenceBackend backend;
  return backend;
}

Evaluator evaluator_under(const Cancellation& cancellation) {
  return [cancellation](const Graph& graph, const Node& node, std::span<const Tensor> operands) {
    return has_decomposition(node.op)
               ? reference::evaluate_composite(node.op, operands, cancellation)
               : reference::evaluate_primitive(graph, node, operands, cancellation);
  };
}

std::vector<Tensor> evaluate_node(const Graph& graph, const Node& node,
                                  std::span<const Tensor> operands) {
  return evaluator_under({})(graph, node, operands);
}

}  // namespace twite

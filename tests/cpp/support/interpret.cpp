#include "support/interpret.h"

#include <gtest/gtest.h>

#include <cstring>
#include <deque>

#include "base/cpu.h"
#include "base/error.h"
#include "graph/decompose.h"
#include "support/guarded.h"
#include "support/tensors.h"

namespace twite::test {
namespace {

size_t bytes_of(const Tensor& tensor) { return byte_size(tensor.dtype(), tensor.count()); }

std::vector<int64_t> bind_symbols(const Graph& graph, const std::vector<Tensor>& inputs) {
  if (inputs.size() != graph.inputs.size()) fail(Code::kInvalidInput, "wrong number of inputs");
  std::vector<int64_t> symbols(graph.symbols.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type& type = graph.type(graph.inputs[i].value);
    for (int axis = 0; axis < std::min(type.rank(), inputs[i].shape().size()); ++axis) {
      if (const Symbol* symbol = type.shape[static_cast<size_t>(axis)].as_symbol()) {
        symbols[static_cast<size_t>(symbol->id)] = inputs[i].shape()[axis];
      }
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Type& type = graph.type(graph.inputs[i].value);
    if (type.dtype != inputs[i].dtype() || evaluate(type.shape, symbols) != inputs[i].shape()) {
      fail(Code::kInvalidInput, "input ", i, " is not ", type);
    }
  }
  for (const Check& check : graph.checks) {
    if (!check.holds(symbols)) fail(Code::kInvalidInput, check.explain(symbols));
  }
  return symbols;
}

std::vector<Tensor> run_guarded(const Kernel& kernel, const Step& step, Team& team,
                                const std::vector<Tensor>& operands, std::vector<Tensor> results,
                                Guarded::Flush flush) {
  std::deque<Guarded> memory;
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Guarded& copy = memory.emplace_back(bytes_of(operands[i]), flush);
    std::memcpy(copy.data(), operands[i].data(), copy.size());
    inputs.push_back(kernel.holds(i) ? nullptr : copy.data());
  }
  for (const Tensor& result : results) {
    outputs.push_back(memory.emplace_back(bytes_of(result), flush).data());
  }
  const ScratchSize size = step.scratch_size();
  const Scratch scratch{
      memory.emplace_back(size.shared, flush, kAlignment).data(),
      memory.emplace_back(size.total(team.size()) - size.shared, flush, kAlignment).data(),
      size.room};
  {
    const FlushToZero flush_to_zero;
    step.run({inputs, outputs, scratch, team});
  }

  for (size_t i = 0; i < memory.size(); ++i) {
    EXPECT_TRUE(memory[i].intact()) << kernel.name() << " wrote beside buffer " << i
                                    << ", counting the operands, the results and the scratch";
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    EXPECT_EQ(std::memcmp(memory[i].data(), operands[i].data(), memory[i].size()), 0)
        << kernel.name() << " changed operand " << i;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = Tensor(results[i].dtype(), results[i].shape());
    std::memcpy(results[i].data(), outputs[i], bytes_of(results[i]));
  }
  return results;
}

Program decomposed(const Node& node, const std::vector<Tensor>& operands) {
  Builder builder;
  std::vector<Value> values;
  for (const Tensor& operand : operands) {
    values.push_back(
        builder.add_input(str("x", values.size()), {operand.dtype(), to_shape(operand.shape())}));
  }
  for (const Value result : decompose(node.op, values)) {
    builder.add_output(str("y", result.id()), result);
  }
  return {builder.finish(), operands};
}

std::vector<Tensor> run_node(const Graph& graph, const Node& node,
                             const std::vector<Tensor>& operands, std::span<const int64_t> symbols,
                             const Backend& backend, int threads) {
  if (has_decomposition(node.op) && !backend.takes_whole(graph, node)) {
    const Program parts = decomposed(node, operands);
    return interpret(parts.graph, parts.inputs, backend, threads);
  }
  std::vector<Dims> input_shapes;
  std::vector<Dims> output_shapes;
  std::vector<Tensor> results;
  bool all_empty = true;
  for (const Tensor& operand : operands) input_shapes.push_back(operand.shape());
  for (const ValueId id : node.outputs) {
    output_shapes.push_back(evaluate(graph.type(id).shape, symbols));
    results.emplace_back(graph.type(id).dtype, output_shapes.back());
    all_empty = all_empty && results.back().count() == 0;
  }
  if (node.as<op::Reshape>() != nullptr) {
    std::memcpy(results[0].data(), operands[0].data(), bytes_of(results[0]));
    return results;
  }

  Team team(threads);
  WeightCache weights;
  const auto kernel = backend.compile(graph, node, {weights, team});
  if (all_empty) return results;
  const auto step = kernel->bind({input_shapes, output_shapes, symbols, threads});
  const auto first = run_guarded(*kernel, *step, team, operands, results, Guarded::Flush::kEnd);
  const auto second = run_guarded(*kernel, *step, team, operands, results, Guarded::Flush::kStart);
  for (size_t i = 0; i < results.size(); ++i) {
    EXPECT_TRUE(identical(second[i], first[i])) << "two runs of " << kernel->name() << " differ";
  }
  return first;
}

}  // namespace

std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& inputs,
                              const Backend& backend, int threads) {
  const std::vector<int64_t> symbols = bind_symbols(graph, inputs);
  std::vector<Tensor> values(graph.values.size());
  const auto value = [&](ValueId id) -> Tensor& { return values[static_cast<size_t>(id)]; };
  for (size_t i = 0; i < values.size(); ++i) {
    if (graph.values[i].constant) values[i] = graph.values[i].constant->load();
  }
  for (size_t i = 0; i < inputs.size(); ++i) value(graph.inputs[i].value) = inputs[i];

  for (const Node& node : graph.nodes) {
    if (node.as<op::Measure>() || node.as<op::If>() || node.as<op::Loop>()) {
      fail(Code::kUnsupported, op_name(node.op), " needs the runtime");
    }
    std::vector<Tensor> operands;
    for (const ValueId id : node.inputs) operands.push_back(value(id));
    const std::vector<Tensor> results = run_node(graph, node, operands, symbols, backend, threads);
    for (size_t i = 0; i < results.size(); ++i) value(node.outputs[i]) = results[i];
  }

  std::vector<Tensor> outputs;
  for (const Port& port : graph.outputs) outputs.push_back(value(port.value));
  return outputs;
}

Program one_node(const Op& op, const std::vector<Operand>& operands) {
  Builder builder;
  std::vector<Tensor> inputs;
  std::vector<Value> values;
  for (const auto& [tensor, constant] : operands) {
    if (constant) {
      values.push_back(builder.add_constant(constant_from(tensor)));
    } else {
      const Type type{tensor.dtype(), to_shape(tensor.shape())};
      values.push_back(builder.add_input(str("x", values.size()), type));
      inputs.push_back(tensor);
    }
  }
  for (const Value result : builder.add_many(op, values)) {
    builder.add_output(str("y", result.id()), result);
  }
  return {builder.finish(), inputs};
}

std::vector<Tensor> run_op_many(const Op& op, const std::vector<Operand>& operands) {
  const Program program = one_node(op, operands);
  return interpret(program.graph, program.inputs);
}

Tensor run_op(const Op& op, const std::vector<Operand>& operands) {
  return run_op_many(op, operands).front();
}

}  // namespace twite::test

#include "autodiff/autodiff.h"

#include <algorithm>

#include "autodiff/tape.h"
#include "base/error.h"

namespace twite::autodiff {
namespace {

const char* why_blocked(const Graph& graph, const Node& node, size_t operand, size_t result) {
  const DType dtype = graph.type(node.outputs[result]).dtype;
  if (dtype == DType::kBool) return "its result is true or false";
  if (!is_float(dtype)) return "its result is an integer";
  if (node.as<op::If>() != nullptr || node.as<op::Loop>() != nullptr) {
    return "an operator inside it has no gradient";
  }
  return operand == 0 ? "its gradient is zero everywhere" : "its gradient for that operand is zero";
}

class Surveyor {
 public:
  Surveyor(const Graph& graph, size_t output, std::span<const size_t> inputs)
      : graph_(graph),
        target_(graph.outputs[output].value),
        reach_(paths_.reach_of(graph, {&target_, 1})) {
    std::vector<ValueId> flowing;
    std::vector<ValueId> blocked;
    for (const size_t input : inputs) {
      const ValueId id = graph.inputs[input].value;
      survey_.reach.push_back(reach_[id]);
      if (reach_[id] == Reach::kFlows) flowing.push_back(id);
      if (reach_[id] == Reach::kBlocked) blocked.push_back(id);
    }
    from_flowing_ = paths_.varied_by(graph, flowing);
    from_blocked_ = paths_.varied_by(graph, blocked);
    for (const Node& node : graph.nodes) {
      if (const char* reason = obstacle(node)) note(str(describe(node.origin), ": ", reason));
    }
    if (!blocked.empty() && survey_.obstacles.empty()) note("an input is not a float");
  }

  Survey result() && { return std::move(survey_); }

 private:
  const char* obstacle(const Node& node) {
    for (size_t result = 0; result < node.outputs.size(); ++result) {
      const ValueId id = node.outputs[result];
      if (reach_[id] == Reach::kNone) continue;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (from_blocked_[node.inputs[i]] &&
            paths_.through(graph_, node, i, result) == Reach::kBlocked) {
          return why_blocked(graph_, node, i, result);
        }
      }
      if (reach_[id] == Reach::kFlows && from_flowing_[id]) {
        if (const char* reason = control_obstacle(graph_, node)) return reason;
      }
    }
    return nullptr;
  }

  // One node of a file may have become several.
  void note(std::string line) {
    std::vector<std::string>& lines = survey_.obstacles;
    if (std::find(lines.begin(), lines.end(), line) == lines.end())
      lines.push_back(std::move(line));
  }

  const Graph& graph_;
  Paths paths_;
  ValueId target_;
  std::vector<Reach> reach_;
  Flags from_flowing_;
  Flags from_blocked_;
  Survey survey_;
};

}  // namespace

Survey survey(const Graph& graph, size_t output, std::span<const size_t> inputs) {
  return Surveyor(graph, output, inputs).result();
}

Graph differentiate(const Graph& graph, size_t output, std::span<const size_t> inputs,
                    const PassOptions& options) {
  if (const Survey found = survey(graph, output, inputs); !found.obstacles.empty()) {
    fail(Code::kUnsupported, "no gradient can pass these operators:\n  ",
         join(found.obstacles, "\n  "));
  }
  Builder builder(options.evaluator);
  builder.inherit(graph);
  std::vector<Value> values;
  values.reserve(graph.inputs.size());
  for (const Port& port : graph.inputs) {
    values.push_back(builder.add_input(port.name, graph.type(port.value)));
  }
  Flags wanted(values.size());
  for (const size_t input : inputs) wanted[input] = true;
  Flags seeded(graph.outputs.size());
  seeded[output] = true;

  Context context{options};
  Tape tape(builder, context);
  const std::vector<Value> outputs = tape.record(graph, values, wanted, seeded);
  for (size_t i = 0; i < outputs.size(); ++i) builder.add_output(graph.outputs[i].name, outputs[i]);
  builder.stop_inheriting();
  const Value target = outputs[output];
  const double one = 1;
  tape.seed(target, make::constant(
                        builder, Tensor::from_floats(target.dtype(), Dims::filled(target.rank(), 1),
                                                     {&one, 1})));
  tape.reverse();

  std::vector<Value> gradients(values.size());
  for (const size_t input : inputs) {
    if (!gradients[input]) gradients[input] = written_out(tape.take(values[input]), values[input]);
    builder.add_output(str("gradient of ", graph.inputs[input].name), gradients[input]);
  }
  return builder.finish();
}

}  // namespace twite::autodiff

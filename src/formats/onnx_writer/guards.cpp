// A Graph holds only for the sizes that pass its checks. Most are demands of its operators, which
// ONNX's make too. The rest are what the import assumed, such as the branch that PyTorch traced,
// and without them the file would answer wrongly in silence.
//
// ONNX has no assertion. A Gather whose index is out of range stands for one, and its name, which
// runtimes put in their error, says what is wrong.
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "formats/onnx_writer/step.h"
#include "graph/infer.h"

namespace twite::onnx_writer {
namespace {

uint64_t check_hash(const Check& check) {
  const auto kind = static_cast<uint64_t>(check.kind);
  if (check.kind == Check::Kind::kAtMost)
    return hash_combine(kind, (check.right - check.left).hash());
  return hash_combine(hash_combine(kind, check.left.hash()), check.right.hash());
}

// The typing rules say the same in terms of the result's size.
void demand_room(Builder& builder, const Window& window, const Shape& image) {
  if (window.ceil_mode) return;
  for (int i = 0; i < window.rank(); ++i) {
    builder.require_at_most(reach_of(window, i),
                            image[i + 1] + window.pad_begin[i] + window.pad_end[i],
                            "the window does not fit");
  }
}

std::set<uint64_t> demands_of_operators(const Graph& graph) {
  Builder scratch;
  for (const Node& node : graph.nodes) {
    if (node.as<op::Measure>() || node.as<op::If>() || node.as<op::Loop>()) continue;
    std::vector<Type> operands;
    for (const ValueId id : node.inputs) operands.push_back(graph.type(id));
    infer(scratch, node.op, operands);
    if (const auto* conv = node.as<op::Conv>())
      demand_room(scratch, conv->window, operands[0].shape);
    if (const auto* pool = node.as<op::Pool>())
      demand_room(scratch, pool->window, operands[0].shape);
  }
  std::set<uint64_t> demands;
  for (const Check& check : scratch.graph().checks) demands.insert(check_hash(check));
  return demands;
}

// Such as that float32 holds a size exactly. That is a limit of Twite's, and no part of the model.
bool only_rules_out_vast_sizes(const Check& check) {
  constexpr int64_t kVast = int64_t{1} << 24;
  return check.kind == Check::Kind::kAtMost && check.right.constant().value_or(0) >= kVast;
}

Ref check_holds(Emitter& out, const Check& check) {
  Ref left = out.size(check.left);
  const char* const relation = check.kind == Check::Kind::kAtMost ? "LessOrEqual" : "Equal";
  Ref holds = out.add(relation, DType::kBool, {left, out.size(check.right)});
  if (check.kind != Check::Kind::kEqualOrOne) return holds;
  return out.add("Or", DType::kBool, {holds, out.add("Equal", DType::kBool, {left, out.size(1)})});
}

}  // namespace

void guard_assumptions(Emitter& out, const Graph& graph, Refs& outputs) {
  if (graph.checks.empty() || outputs.empty()) return;
  const std::set<uint64_t> demands = demands_of_operators(graph);
  Ref zero = nullptr;
  for (const Check& check : graph.checks) {
    if (demands.contains(check_hash(check)) || only_rules_out_vast_sizes(check)) continue;
    out.set_name({});
    if (zero == nullptr) zero = out.integers({0});
    Ref index = out.cast(out.add("Not", DType::kBool, {check_holds(out, check)}), DType::kI64);
    out.set_name(check.shows_sizes
                     ? str(check.what, " (", check.left, " against ", check.right, ')')
                     : check.what);
    zero = shaped(out.add("Gather", DType::kI64, {zero, index}), {1});
  }
  out.set_name({});
  if (zero == nullptr) return;
  Ref x = outputs[0];
  Ref row = out.compute("Unsqueeze", kMovable, {x, out.integers({0})}, {}, 1);
  outputs[0] = out.compute("Gather", kMovable, {row, out.reshape(zero, {})}, {}, 1);
}

}  // namespace twite::onnx_writer

// Computes at load what follows from constants alone.
#include <set>

#include "base/error.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

// A result may outgrow its operands up to this many elements. A larger one is cheaper to compute in
// each run than to hold.
constexpr int64_t kMostGrowth = int64_t{1} << 20;

// The evaluator is scalar code, so a product with more multiplies is left to the backend.
constexpr double kMostMultiplies = 1 << 24;

bool is_too_much_work(const Op& op, Operands operands, int64_t results, int64_t columns) {
  double each = 1;
  if (epilogue_of(op) != nullptr) {
    each = static_cast<double>(constant_of(operands[1])->count()) / static_cast<double>(columns);
  } else if (const auto* pool = std::get_if<op::Pool>(&op)) {
    each = static_cast<double>(element_count(pool->window.kernel));
  } else if (const auto* attention = std::get_if<op::Attention>(&op)) {
    const Dims key =
        permuted(constant_of(operands[1])->shape(), attention->order(op::Attention::kKey));
    each = static_cast<double>(element_count(key, 2, 4)) / static_cast<double>(columns) +
           static_cast<double>(key[2]);
  } else if (const auto* resize = std::get_if<op::Resize>(&op)) {
    if (resize->filter == op::Resize::Filter::kNearest) return false;
    // It blends along all axes at once, and a filter that antialiases may cover a whole axis.
    const Dims& shape = constant_of(operands[0])->shape();
    for (const op::Resize::Axis& axis : resize->axes) {
      each *= resize->filter == op::Resize::Filter::kLinear ? 2 : 4;
      if (resize->antialias) each *= static_cast<double>(shape[axis.axis]);
    }
  } else {
    return false;
  }
  return each * static_cast<double>(results) > kMostMultiplies;
}

// Every result is held until the pass ends, so a long chain of nodes could take any time and
// memory. One pass makes a fixed number of bytes, and a multiple of the constants that it was
// given. What is left over is computed in the run.
class FoldingBudget {
 public:
  bool affords(const Graph& graph, uint64_t bytes) {
    if (bytes <= kFreeBytes) return true;
    if (!std::exchange(has_earned_, true)) earn(graph);
    if (bytes > shared_->left) return false;
    shared_->left -= bytes;
    return true;
  }

 private:
  static constexpr uint64_t kFreeBytes = 512;  // The limit on nodes bounds results so small.
  static constexpr uint64_t kForEachGiven = 8;

  struct Shared {
    uint64_t left = uint64_t{64} << 20;
    std::set<uint64_t> given;
  };

  void earn(const Graph& graph) {
    for (const ValueInfo& value : graph.values) {
      if (!value.constant || !shared_->given.insert(value.constant->fingerprint()).second) continue;
      shared_->left += kForEachGiven * byte_size(value.type.dtype, value.constant->count());
    }
  }

  // The graph and each of its regions have a copy of the rule.
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  bool has_earned_ = false;
};

Value fold_node(Rewriter& rewriter, const Node& node, Operands operands, FoldingBudget& budget) {
  Builder& builder = rewriter.builder();
  if (!operands.empty() && !builder.graph()[operands[0].id()].constant) return {};
  const Type& type = rewriter.source().type(node.outputs[0]);
  const std::optional<Dims> shape = constant_dims(type.shape);
  // Quantized weights stay small, for the backend to match.
  if (!shape || highest_symbol(node.op) >= 0 || node.as<op::Dequantize>() != nullptr) return {};
  int64_t given = 0;
  for (Value operand : operands) {
    const ConstantPtr constant = constant_of(operand);
    if (!constant) return {};
    given = std::max(given, constant->count());
  }

  // These become views, so that a weight is still read from the file piece by piece.
  if (node.as<op::Reshape>() != nullptr) {
    return builder.add_constant(reshaped_constant(constant_of(operands[0]), *shape));
  }
  if (node.as<op::Cast>() != nullptr && type.dtype == DType::kF32) {
    return builder.add_constant(cast_constant(constant_of(operands[0]), type.dtype));
  }
  if (const auto* transpose = node.as<op::Transpose>()) {
    ConstantPtr view = transposed_constant(constant_of(operands[0]), transpose->order);
    if (view) return builder.add_constant(std::move(view));
  }

  const int64_t results = element_count(*shape);
  const bool grows = results > std::max(given, kMostGrowth) && node.as<op::Concat>() == nullptr;
  const int64_t columns = shape->empty() ? 1 : std::max<int64_t>(shape->back(), 1);
  if (grows || !builder.evaluator() || is_too_much_work(node.op, operands, results, columns)) {
    return {};
  }
  if (!budget.affords(rewriter.source(), byte_size(type.dtype, results))) return {};
  std::vector<Tensor> tensors;
  for (Value operand : operands) tensors.push_back(constant_of(operand)->load());
  try {
    return make::constant(builder, builder.evaluator()(rewriter.source(), node, tensors)[0]);
  } catch (const Failure& failure) {
    // Bad data, such as an index out of range, fails only a call that reaches the node.
    if (failure.code() != Code::kInvalidInput) throw;
    return {};
  }
}

}  // namespace

Rule fold_constants() {
  return
      [budget = FoldingBudget()](Rewriter& rewriter, const Node& node, Operands operands) mutable {
        return fold_node(rewriter, node, operands, budget);
      };
}

}  // namespace twite::rules

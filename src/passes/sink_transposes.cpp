// The layout pass. Importers wrap each convolution and pooling of a channels-first file in two
// transposes. This moves every transpose down past the operators that work in any layout, until it
// meets its inverse or an operator that needs it.
#include <map>

#include "graph/visit.h"
#include "passes/axis_order.h"
#include "passes/dequantized.h"
#include "passes/reshape_order.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

// A value seen as transpose(stored, order).
struct Pending {
  Value stored;
  Dims order;
};

Pending pending(Value x) {
  if (const auto made = made_by<op::Transpose>(x)) return {made->operands[0], made->op.order};
  return {x, Dims::range(x.rank())};
}

Dims stored_axes(const Dims& axes, const Dims& order) {
  Dims stored;
  for (int axis = 0; axis < order.size(); ++axis) {
    if (axes.contains(inverse_permutation(order)[axis])) stored.push_back(axis);
  }
  return stored;
}

bool are_neighbours(const Dims& axes) {
  return axes.empty() || axes.back() - axes[0] + 1 == axes.size();
}

// Each `restate` turns an operator on transpose(x, order) into the same one on x. False means that
// it cannot be done, or does not pay.
template <class AnyOp>
bool restate(AnyOp& op, const Dims& order) {
  constexpr bool kAlongAxis = std::is_same_v<AnyOp, op::Concat> ||
                              std::is_same_v<AnyOp, op::ArgReduce> ||
                              std::is_same_v<AnyOp, op::Cumulative>;
  if constexpr (kAlongAxis) op.axis = static_cast<int>(order[op.axis]);
  return kAlongAxis || is_any_of<op::Map, op::Binary, op::Select, op::Cast, op::Chain>(op);
}

bool restate(op::Quantize& op, const Dims& /*order*/) { return op.block == 1; }
bool restate(op::Dequantize& op, const Dims& /*order*/) { return op.block == 1; }

bool restate(op::Rotary& /*op*/, const Dims& order) { return order.back() == order.size() - 1; }

bool restate(op::Broadcast& op, const Dims& order) {
  op.shape = permuted(op.shape, inverse_permutation(order));
  return true;
}

bool restate(op::Slice& op, const Dims& order) {
  const Dims back = inverse_permutation(order);
  op = {permuted(op.start, back), permuted(op.step, back), permuted(op.shape, back)};
  return true;
}

bool restate(op::Pad& op, const Dims& order) {
  const Dims back = inverse_permutation(order);
  op = {op.mode, permuted(op.begin, back), permuted(op.end, back)};
  return true;
}

bool restate(op::Reduce& op, const Dims& order) {
  op.axes = stored_axes(op.axes, order);
  return true;
}

// The fast kernels want a softmax on the last axis, and a normalization on neighbouring ones.
bool restate(op::Softmax& op, const Dims& order) {
  const int last = order.size() - 1;
  const bool was_fast = op.axis == last;
  op.axis = static_cast<int>(order[op.axis]);
  return op.axis == last || !was_fast;
}

bool restate(op::Normalize& op, const Dims& order) {
  const bool was_fast = are_neighbours(op.axes);
  op.axes = stored_axes(op.axes, order);
  return are_neighbours(op.axes) || !was_fast;
}

bool restate(op::Resize& op, const Dims& order) {
  std::vector<op::Resize::Axis> axes;
  for (int stored = 0; stored < order.size(); ++stored) {
    for (const op::Resize::Axis& axis : op.axes) {
      if (order[axis.axis] == stored) axes.emplace_back(axis).axis = stored;
    }
  }
  op.axes = std::move(axes);
  return true;
}

class Sinking {
 public:
  Value operator()(Rewriter& rewriter, const Node& node, Operands operands) {
    if (operands.empty()) return {};
    if (const auto* transpose = node.as<op::Transpose>()) {
      return transposed(operands[0], transpose->order);
    }
    if (const auto* reshape = node.as<op::Reshape>()) return reshaped(operands[0], reshape->shape);
    if (const auto* attention = node.as<op::Attention>()) return attended(*attention, operands);
    if (const auto* gather = node.as<op::Gather>()) return picked(*gather, operands);
    if (is_enlarged_output(rewriter, node)) return {};

    // A pad's second operand is its value, in any shape.
    const Operands laid_out = node.as<op::Pad>() != nullptr ? operands.first(1) : operands;
    const auto other_rank = [&](Value x) { return x.rank() != operands[0].rank(); };
    if (std::any_of(laid_out.begin(), laid_out.end(), other_rank)) return {};
    const Dims order =
        extends_an_input(node, operands[0]) ? pending(operands[0]).order : best_order(laid_out);
    Op op = node.op;
    if (order == Dims::range(order.size()) ||
        !visit_op([&](auto& each) { return restate(each, order); }, op)) {
      return {};
    }
    std::vector<Value> stored(operands.begin(), operands.end());
    for (size_t i = 0; i < laid_out.size(); ++i) {
      stored[i] = transposed(operands[i], inverse_permutation(order));
    }
    return transposed(rewriter.builder().add(std::move(op), stored), order);
  }

 private:
  // A segmenter ends by enlarging its result, and the small tensor is the cheaper one to transpose.
  static bool is_enlarged_output(const Rewriter& rewriter, const Node& node) {
    const std::vector<Port>& outputs = rewriter.source().outputs;
    const auto is_result = [&](const Port& port) { return port.value == node.outputs[0]; };
    return node.as<op::Resize>() != nullptr && rewriter.uses(node.outputs[0]) == 1 &&
           std::any_of(outputs.begin(), outputs.end(), is_result);
  }

  // A cache is long, and what is appended to it is short.
  static bool extends_an_input(const Node& node, Value first) {
    const Value stored = pending(first).stored;
    return node.as<op::Concat>() != nullptr && stored != first && !constant_of(stored) &&
           stored.builder().graph().producer(stored.id()) == nullptr;
  }

  // Attention reads its operands as they are stored, and stores its result as its query is.
  Value attended(op::Attention op, Operands operands) {
    std::vector<Value> stored(operands.begin(), operands.end());
    for (const size_t role : {op::Attention::kQuery, op::Attention::kKey, op::Attention::kValue}) {
      const Pending from = pending(operands[role]);
      if (from.order.back() != 3) continue;
      stored[role] = from.stored;
      for (uint8_t& axis : op.orders[role]) axis = static_cast<uint8_t>(from.order[axis]);
    }
    const Dims wanted = inverse_permutation(op.order(op::Attention::kResult));
    op.orders[op::Attention::kResult] = op.orders[op::Attention::kQuery];
    return transposed(operands[0].builder().add(op, stored),
                      permuted(op.order(op::Attention::kResult), wanted));
  }

  // One index along an axis, as queries, keys and values are taken from one product.
  Value picked(op::Gather op, Operands operands) {
    const Pending from = pending(operands[0]);
    const int64_t axis = from.order[op.axis];
    if (from.stored == operands[0] || op.elementwise || operands[1].rank() != 0 ||
        axis == from.order.size() - 1) {
      return {};
    }
    Dims order;
    for (const int64_t other : from.order) {
      if (other != axis) order.push_back(other > axis ? other - 1 : other);
    }
    op.axis = static_cast<int>(axis);
    return transposed(operands[0].builder().add(op, {from.stored, operands[1]}), order);
  }

  // One transpose at most, which all that ask for it share.
  Value transposed(Value x, const Dims& order) {
    const Pending from = pending(x);
    const Dims both = permuted(from.order, order);
    Value& result = transposes_[{from.stored.id(), {both.begin(), both.end()}}];
    if (!result) result = make::transpose(from.stored, both);
    return result;
  }

  // Of the operands' orders, the one in which the least data has to move. Channels-last wins a tie,
  // since a convolution is likely to follow.
  static Dims best_order(Operands operands) {
    const int rank = operands[0].rank();
    std::vector<Dims> orders{Dims::range(rank)};
    for (Value operand : operands) {
      const Dims order = pending(operand).order;
      if (std::find(orders.begin(), orders.end(), order) == orders.end()) orders.push_back(order);
    }
    const auto score = [&](const Dims& order) {
      int moved = 0;
      int restated = 0;
      for (Value operand : operands) {
        const std::optional<Dequantized> coded = as_dequantized(operand);
        if (constant_of(coded ? coded->integers : operand)) continue;
        const Pending from = pending(operand);
        const Shape shape = from.stored.shape();
        if (from.order == order) continue;
        ++restated;
        if (!moves_nothing(shape, permuted(from.order, inverse_permutation(order)))) {
          moved += rank - static_cast<int>(std::count(shape.begin(), shape.end(), 1));
        }
      }
      return std::tuple(moved, order != channels_first_order(rank), restated);
    };
    return *std::min_element(orders.begin(), orders.end(),
                             [&](const Dims& a, const Dims& b) { return score(a) < score(b); });
  }

  Value reshaped(Value x, const Shape& shape) {
    const Pending from = pending(x);
    if (from.stored == x) return {};
    const std::optional<ReshapeOrder> way = reshape_order(x.shape(), from.order, shape);
    if (!way) return {};
    const Value gathered = way->before ? transposed(x, *way->before) : from.stored;
    const Shape stored = permuted(shape, inverse_permutation(way->after));
    return transposed(make::reshape(gathered, stored), way->after);
  }

  std::map<std::pair<ValueId, std::vector<int64_t>>, Value> transposes_;
};

}  // namespace

Rule sink_transposes() { return Sinking(); }

}  // namespace twite::rules

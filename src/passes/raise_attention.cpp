// Finds softmax(scale * query key^T + mask) value in the pieces that exporters write: with the
// scale on either side or on the scores, any number of masks that are added or filled in, reshapes
// that join batch and heads, and PyTorch's guard for rows that are masked whole.
#include <limits>

#include "passes/patterns.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

constexpr float kNever = -std::numeric_limits<float>::infinity();
// Adding this leaves nothing of a score, so it does what filling it in does.
constexpr float kSwamping = -1e30F;
// The mildest filling that is taken to mean "hidden".
constexpr float kLeastHiding = -1e4F;
constexpr size_t kMostScoreSteps = 8;

// Looks through reshapes that leave the matrices whole.
ValueId matrices_behind(const Graph& graph, ValueId id) {
  for (const Node* node = graph.producer(id); node != nullptr && node->as<op::Reshape>() != nullptr;
       node = graph.producer(id)) {
    const Shape& from = graph.type(node->inputs[0]).shape;
    const Shape& to = graph.type(id).shape;
    if (from.size() < 2 || !std::equal(to.end() - 2, to.end(), from.end() - 2)) break;
    id = node->inputs[0];
  }
  return id;
}

const op::MatMul* plain_matmul(const Node* node) {
  const auto* matmul = node != nullptr ? node->as<op::MatMul>() : nullptr;
  const bool plain = matmul != nullptr && node->inputs.size() == 2 && !matmul->transpose_a &&
                     matmul->epilogue.activation.is_identity();
  return plain ? matmul : nullptr;
}

// Whether `flags` is true just for the rows of `scores` that are all -infinity.
bool marks_hidden_rows(const Graph& graph, ValueId flags, ValueId scores) {
  bool negated = false;
  std::optional<bool> all_hidden;  // Whether the reduction asks for that, once its sign is known.
  for (size_t depth = 0; depth < kMostScoreSteps; ++depth) {
    const Node* node = graph.producer(flags);
    if (node == nullptr) return false;
    if (made_by(graph, flags, BinaryFn::kEqual) != nullptr) {
      return node->inputs[0] == scores && scalar_of(graph, node->inputs[1]) == kNever && !negated &&
             all_hidden == true;
    }
    if (const auto* reduce = node->as<op::Reduce>(); reduce != nullptr && !all_hidden) {
      all_hidden = reduce->axes == Dims{graph.type(scores).rank() - 1} &&
                   reduce->reduction == (negated ? Reduction::kMax : Reduction::kMin);
    } else if (made_by(graph, flags, UnaryFn::kNot) != nullptr &&
               graph.type(flags).dtype == DType::kBool) {
      negated = !negated;
    } else if (node->as<op::Cast>() == nullptr) {
      return false;
    }
    flags = node->inputs[0];
  }
  return false;
}

// A scalar constant, which may be broadcast.
std::optional<float> filling(const Graph& graph, ValueId id) {
  const Node* node = graph.producer(id);
  return scalar_of(graph, node && node->as<op::Broadcast>() ? node->inputs[0] : id);
}

// One node on the way from the product to the softmax, and which of its operands the scores are.
struct ScoreStep {
  const Node* node;
  size_t side;
};

class AttentionMatch {
 public:
  explicit AttentionMatch(const Rewriter& rewriter)
      : rewriter_(rewriter), graph_(rewriter.source()) {}

  Value raise(const Node& last) {
    ValueId weights = matrices_behind(graph_, last.inputs[0]);
    if (rewriter_.uses(weights) != 1) return {};
    const Node* guard = graph_.producer(weights);
    op_.zero_masked_rows =
        guard && guard->as<op::Select>() && filling(graph_, guard->inputs[1]) == 0.0F;
    if (op_.zero_masked_rows) weights = guard->inputs[2];
    const Node* softmax = graph_.producer(weights);
    if (softmax == nullptr || softmax->as<op::Softmax>() == nullptr) return {};
    shape_ = graph_.type(weights).shape;
    const auto [axis, log] = *softmax->as<op::Softmax>();
    if (log || axis + 1 != std::ssize(shape_) || shape_.size() < 3) return {};
    if (op_.zero_masked_rows) {
      const Node* is_nan = made_by(graph_, guard->inputs[0], UnaryFn::kIsNan);
      const bool known = is_nan != nullptr
                             ? is_nan->inputs[0] == weights
                             : marks_hidden_rows(graph_, guard->inputs[0], softmax->inputs[0]);
      if (!known || graph_.type(guard->outputs[0]).shape != shape_) return {};
    }
    if (!find_product(softmax->inputs[0]) || !has_own_matrices(*product_) ||
        !has_own_matrices(last)) {
      return {};
    }

    const Value query = unscaled(product_->inputs[0]);
    const Value key = unscaled(product_->inputs[1]);
    std::vector<Value> operands{
        by_heads(query, false), by_heads(key, !product_->as<op::MatMul>()->transpose_b),
        by_heads(rewriter_.mapped(last.inputs[1]), last.as<op::MatMul>()->transpose_b)};
    if (!apply_steps()) return {};
    if (mask_) operands.push_back(mask_);
    op_.scale = static_cast<float>(scale_);
    return make::reshape(rewriter_.builder().add(op_, operands),
                         graph_.type(last.outputs[0]).shape);
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): no deeper than kMostScoreSteps.
  bool find_product(ValueId id) {
    id = matrices_behind(graph_, id);
    const Node* node = graph_.producer(id);
    if (node == nullptr || steps_.size() == kMostScoreSteps) return false;
    if (plain_matmul(node) != nullptr) {
      product_ = node;
      return true;
    }
    if (node->as<op::Binary>() == nullptr && node->as<op::Select>() == nullptr) return false;
    for (size_t side = 0; side < node->inputs.size(); ++side) {
      if (graph_.type(node->inputs[side]) != graph_.type(id)) continue;
      steps_.push_back({node, side});
      if (find_product(node->inputs[side])) return true;
      steps_.pop_back();
    }
    return false;
  }

  // Whether neither operand is shared between the batch's matrices.
  bool has_own_matrices(const Node& matmul) const {
    const Shape& a = graph_.type(matmul.inputs[0]).shape;
    const Shape& b = graph_.type(matmul.inputs[1]).shape;
    return a.size() == b.size() && std::equal(a.begin(), a.end() - 2, b.begin());
  }

  Value unscaled(ValueId id) {
    const Affine affine = affine_of(graph_, matrices_behind(graph_, id));
    if (affine.shift != 0) return rewriter_.mapped(id);
    scale_ *= affine.scale;
    return rewriter_.mapped(affine.base);
  }

  Size batch() const { return product(std::span(shape_).first(shape_.size() - 3)); }
  Size heads() const { return shape_[shape_.size() - 3]; }

  Value by_heads(Value x, bool transposed) const {
    x = make::reshape(x, {batch(), heads(), x.size(-2), x.size(-1)});
    return transposed ? make::transpose(x, {0, 1, 3, 2}) : x;
  }

  // An operand that broadcasts against the scores as `node` gives them, made to do so at rank 4.
  Value as_mask(const Node& node, size_t operand) const {
    const Value x = rewriter_.mapped(node.inputs[operand]);
    Shape shape = graph_.type(node.outputs[0]).shape;
    if (shape == shape_ && shape.size() <= 4) return make::with_rank(x, 4);
    const Shape own = x.shape();
    if (product(std::span(own).first(own.size() - 2)) == 1) {
      return make::reshape(x, {1, 1, x.size(-2), x.size(-1)});
    }
    std::copy(own.end() - 2, own.end(), shape.end() - 2);
    return by_heads(make::broadcast(x, shape), false);
  }

  // Gathers the scale and the mask, from the product on.
  bool apply_steps() {
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      const auto [node, side] = *step;
      if (node->as<op::Select>() != nullptr) {
        if (!fill_in(*node, side, step + 1 == steps_.rend())) return false;
        continue;
      }
      const BinaryFn fn = node->as<op::Binary>()->fn;
      const std::optional<float> scalar = scalar_of(graph_, node->inputs[1 - side]);
      if (fn == BinaryFn::kAdd) {
        mask_ = mask_ ? mask_ + as_mask(*node, 1 - side) : as_mask(*node, 1 - side);
      } else if (scalar && !mask_ &&
                 (fn == BinaryFn::kMul || (fn == BinaryFn::kDiv && side == 0))) {
        scale_ = fn == BinaryFn::kMul ? scale_ * *scalar : scale_ / *scalar;
      } else {
        return false;
      }
    }
    return true;
  }

  bool fill_in(const Node& select, size_t side, bool is_last) {
    const std::optional<float> fill = filling(graph_, select.inputs[3 - side]);
    // A mild filling can be made a swamping one only if nothing is added to it afterwards.
    if (!fill || !(*fill <= (is_last ? kLeastHiding : kSwamping))) return false;
    Builder& builder = rewriter_.builder();
    const Value hidden = make::scalar(builder, DType::kF32, std::min(*fill, kSwamping));
    const Value kept = mask_ ? mask_ : make::scalar(builder, DType::kF32, 0);
    mask_ = make::select(as_mask(select, 0), side == 1 ? kept : hidden, side == 1 ? hidden : kept);
    return true;
  }

  const Rewriter& rewriter_;
  const Graph& graph_;
  op::Attention op_;
  Shape shape_;  // Of the softmax.
  const Node* product_ = nullptr;
  std::vector<ScoreStep> steps_;  // From the softmax back.
  double scale_ = 1;
  Value mask_;
};

}  // namespace

Rule raise_attention() {
  return [](Rewriter& rewriter, const Node& node, Operands operands) {
    const bool may_be = plain_matmul(&node) != nullptr && operands[0].dtype() == DType::kF32;
    return may_be ? AttentionMatch(rewriter).raise(node) : Value();
  };
}

}  // namespace twite::rules

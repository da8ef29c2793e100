#include "graph/tracking.h"

#include <utility>

#include "base/error.h"
#include "graph/visit.h"

namespace twite {
namespace {

using Element = std::optional<Size>;

// One element of one node's result, and what it is computed from.
struct Site {
  Builder& builder;
  std::span<const Tracked> operands;
  DType dtype;
  Dims index;
  int64_t position;

  // With broadcasting.
  const Size& at(size_t operand, const Dims& where) const {
    const Tracked& x = operands[operand];
    int64_t offset = 0;
    for (int i = 0; i < where.size(); ++i) {
      offset = offset * x.shape[i] + (x.shape[i] == 1 ? 0 : where[i]);
    }
    return x.elements[static_cast<size_t>(offset)];
  }
  const Size& at(size_t operand) const { return at(operand, index); }
};

Dims unravel(int64_t position, const Dims& shape) {
  Dims index = shape;
  for (int i = shape.size() - 1; i >= 0; --i) {
    index[i] = position % shape[i];
    position /= shape[i];
  }
  return index;
}

Element truth(std::optional<bool> proof) { return proof ? Element(*proof ? 1 : 0) : std::nullopt; }
std::optional<bool> negate(std::optional<bool> proof) {
  return proof ? std::optional(!*proof) : std::nullopt;
}

// A size computed from the inputs' is rarely below what a division needs, and if it is, the check
// brings an import with the sizes known.
bool assume_at_least(Builder& builder, const Size& size, int64_t least) {
  if (const auto proof = prove_at_most(least, size)) return *proof;
  if (builder.depends_on_data(size)) return false;
  builder.require_at_most(least, size, "a size in a division is too small");
  return true;
}

Element combine(BinaryFn fn, const Size& a, const Size& b, const Site& site) {
  const bool logical = site.dtype == DType::kBool;
  switch (fn) {
    case BinaryFn::kAdd:
      return logical ? max(a, b) : a + b;
    case BinaryFn::kSub:
      return logical ? std::nullopt : Element(a - b);
    case BinaryFn::kMul:
      return a * b;
    case BinaryFn::kDiv:
    case BinaryFn::kRem:
    case BinaryFn::kMod:
      if (!assume_at_least(site.builder, b, 1)) return std::nullopt;
      if (fn != BinaryFn::kMod && !assume_at_least(site.builder, a, 0)) return std::nullopt;
      return fn == BinaryFn::kDiv ? floor_div(a, b) : floor_mod(a, b);
    case BinaryFn::kMin:
      return min(a, b);
    case BinaryFn::kMax:
      return max(a, b);
    case BinaryFn::kEqual:
      return truth(prove_equal(a, b));
    case BinaryFn::kLess:
      return truth(negate(prove_at_most(b, a)));
    case BinaryFn::kLessEqual:
      return truth(prove_at_most(a, b));
    case BinaryFn::kAnd:
      return logical ? Element(min(a, b)) : std::nullopt;
    case BinaryFn::kOr:
      return logical ? Element(max(a, b)) : std::nullopt;
    default:
      return std::nullopt;
  }
}

template <class Other>
Element element(const Other& /*op*/, const Site& /*site*/) {
  return std::nullopt;
}

Element element(const op::Sizes& op, const Site& site) { return op.elements[site.position]; }
Element element(const op::Iota& /*op*/, const Site& site) { return site.position; }
Element element(const op::Broadcast& /*op*/, const Site& site) { return site.at(0); }

Element element(const op::Reshape& /*op*/, const Site& site) {
  return site.operands[0].elements[site.position];
}

Element element(const op::Cast& op, const Site& site) {
  return op.dtype == DType::kBool ? truth(negate(prove_equal(site.at(0), 0))) : site.at(0);
}

Element element(const op::Map& op, const Site& site) {
  const Size& x = site.at(0);
  if (site.dtype == DType::kBool)
    return op.unary.fn == UnaryFn::kNot ? Element(1 - x) : std::nullopt;
  if (op.unary.fn == UnaryFn::kNeg) return -x;
  if (op.unary.fn == UnaryFn::kAbs) return max(x, -x);
  return std::nullopt;
}

Element element(const op::Binary& op, const Site& site) {
  return combine(op.fn, site.at(0), site.at(1), site);
}

Element element(const op::Select& /*op*/, const Site& site) {
  const auto zero = prove_equal(site.at(0), 0);
  return zero ? Element(site.at(*zero ? 2 : 1)) : std::nullopt;
}

Element element(const op::Transpose& op, const Site& site) {
  return site.at(0, permuted(site.index, inverse_permutation(op.order)));
}

Element element(const op::Slice& op, const Site& site) {
  auto where = constant_dims(op.start);
  if (!where) return std::nullopt;
  for (int i = 0; i < where->size(); ++i) (*where)[i] += site.index[i] * op.step[i];
  return site.at(0, *where);
}

Element element(const op::Concat& op, const Site& site) {
  Dims where = site.index;
  size_t part = 0;
  for (; where[op.axis] >= site.operands[part].shape[op.axis]; ++part) {
    where[op.axis] -= site.operands[part].shape[op.axis];
  }
  return site.at(part, where);
}

Element element(const op::Gather& op, const Site& site) {
  const Dims& shape = site.operands[0].shape;
  const int rank = site.operands[1].shape.size();
  const Dims among(std::span(site.index.begin() + (op.elementwise ? 0 : op.axis), rank));
  const auto chosen = site.at(1, among).constant();
  const int64_t least = op.from_end ? -shape[op.axis] : 0;
  if (!chosen || *chosen < least || *chosen >= shape[op.axis]) return std::nullopt;
  Dims where;
  for (int i = 0; i < shape.size(); ++i) {
    where.push_back(i == op.axis ? *chosen + (*chosen < 0 ? shape[i] : 0)
                                 : site.index[i < op.axis || op.elementwise ? i : i + rank - 1]);
  }
  return site.at(0, where);
}

Element element(const op::Reduce& op, const Site& site) {
  if (op.reduction == Reduction::kMean) return std::nullopt;
  const BinaryFn fn = op.reduction == Reduction::kSum       ? BinaryFn::kAdd
                      : op.reduction == Reduction::kProduct ? BinaryFn::kMul
                      : op.reduction == Reduction::kMin     ? BinaryFn::kMin
                                                            : BinaryFn::kMax;
  const Tracked& x = site.operands[0];
  Element total;
  for (int64_t i = 0; i < std::ssize(x.elements); ++i) {
    Dims where = unravel(i, x.shape);
    for (int64_t axis : op.axes) where[axis] = 0;
    if (where != site.index) continue;
    total = total ? combine(fn, *total, x.elements[i], site) : x.elements[i];
  }
  return total;
}

}  // namespace

std::optional<std::vector<Size>> track(Builder& builder, const Op& op,
                                       std::span<const Tracked> operands, const Dims& shape,
                                       DType dtype) {
  if (std::holds_alternative<op::If>(op) || std::holds_alternative<op::Loop>(op)) {
    return std::nullopt;
  }
  std::vector<Size> elements;
  try {
    for (int64_t i = 0; i < element_count(shape); ++i) {
      const Site site{builder, operands, dtype, unravel(i, shape), i};
      const Element result = visit_op([&](const auto& each) { return element(each, site); }, op);
      if (!result) return std::nullopt;
      // What wraps around is left to the reference kernels.
      const auto number = result->constant();
      if (dtype == DType::kI32 && number && !std::in_range<int32_t>(*number)) return std::nullopt;
      elements.push_back(*result);
    }
  } catch (const Failure&) {
    return std::nullopt;  // An overflow: the same.
  }
  return elements;
}

}  // namespace twite

// Local identities, each of which leaves fewer or cheaper nodes.
#include <cmath>
#include <limits>

#include "graph/visit.h"
#include "passes/dequantized.h"
#include "passes/rules.h"

namespace twite::rules {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

bool all_zero(const Shape& sizes) {
  return std::all_of(sizes.begin(), sizes.end(), [](const Size& size) { return size == 0; });
}

Value clamp(Value x, float low, float high) {
  const auto inner = made_by<op::Map>(x);
  if (inner && inner->op.unary.fn == UnaryFn::kClamp) {
    const float both_low = std::max(low, inner->op.unary.alpha);
    const float both_high = std::min(high, inner->op.unary.beta);
    const bool numbers = !std::isnan(inner->op.unary.alpha) && !std::isnan(inner->op.unary.beta);
    if (numbers && both_low <= both_high) {
      return make::map(inner->operands[0], UnaryFn::kClamp, both_low, both_high);
    }
  }
  return make::map(x, UnaryFn::kClamp, low, high);
}

Value power(Value x, float exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == -1) return make::map(x, UnaryFn::kReciprocal);
  if (exponent == 0.5F) return make::map(x, UnaryFn::kSqrt);
  if (exponent == -0.5F) return make::map(make::map(x, UnaryFn::kSqrt), UnaryFn::kReciprocal);
  return {};
}

Value with_scalar(BinaryFn fn, Value x, float scalar) {
  if (std::isnan(scalar)) return {};
  switch (fn) {
    case BinaryFn::kAdd:
    case BinaryFn::kSub:
      return scalar == 0 ? x : Value();
    case BinaryFn::kMul:
    case BinaryFn::kDiv:
      return scalar == 1 ? x : Value();
    case BinaryFn::kPow:
      return power(x, scalar);
    case BinaryFn::kMax:
      return clamp(x, scalar, kInfinity);
    case BinaryFn::kMin:
      return clamp(x, -kInfinity, scalar);
    case BinaryFn::kPrelu:
      return make::map(x, UnaryFn::kLeakyRelu, scalar);
    default:
      return {};
  }
}

bool commutes(BinaryFn fn) {
  return fn == BinaryFn::kAdd || fn == BinaryFn::kMul || fn == BinaryFn::kMin ||
         fn == BinaryFn::kMax;
}

template <class Other>
Value simpler(const Other& /*op*/, Operands /*operands*/) {
  return {};
}

Value simpler(const op::Map& op, Operands operands) {
  const auto& [fn, low, high] = op.unary;
  const bool may_join = fn == UnaryFn::kClamp && low <= high && made_by<op::Map>(operands[0]);
  return may_join ? clamp(operands[0], low, high) : Value();
}

Value simpler(const op::Binary& op, Operands operands) {
  const Value a = operands[0];
  const Value b = operands[1];
  if (const auto scalar = scalar_of(b)) return with_scalar(op.fn, a, *scalar);
  if (const auto scalar = scalar_of(a); scalar && commutes(op.fn)) {
    return with_scalar(op.fn, b, *scalar);
  }
  return {};
}

Value simpler(const op::Reshape& op, Operands operands) {
  const auto inner = made_by<op::Reshape>(operands[0]);
  return inner ? make::reshape(inner->operands[0], op.shape) : Value();
}

Value simpler(const op::Transpose& op, Operands operands) {
  const auto inner = made_by<op::Transpose>(operands[0]);
  return inner ? make::transpose(inner->operands[0], permuted(inner->op.order, op.order)) : Value();
}

// The matrices that `x` is the transpose of, or absent.
Value untransposed(Value x) {
  const auto inner = made_by<op::Transpose>(x);
  if (!inner) return {};
  Dims swapped = Dims::range(x.rank());
  std::swap(swapped[x.rank() - 2], swapped[x.rank() - 1]);
  return inner->op.order == swapped ? inner->operands[0] : Value();
}

// The one matrix that `b` repeats for each of a's, or else b. PyTorch decomposes a linear layer so
// when its input is not contiguous.
Value shared_matrix(Value a, Value b) {
  const Shape batch = b.shape();
  if (a.rank() != b.rank() || !std::equal(batch.begin(), batch.end() - 2, a.shape().begin())) {
    return b;
  }
  bool repeated = false;
  for (Value x = b; x.rank() >= 2 && x.size(-2) == b.size(-2) && x.size(-1) == b.size(-1);) {
    if (x.rank() == 2) return repeated || !x.builder().depends_on_data(x) ? x : b;
    if (const auto wide = made_by<op::Broadcast>(x)) {
      x = wide->operands[0];
      repeated = true;
    } else if (const auto reshaped = made_by<op::Reshape>(x)) {
      x = reshaped->operands[0];
    } else {
      break;
    }
  }
  return b;
}

Value simpler(op::MatMul op, Operands operands) {
  std::vector<Value> taken(operands.begin(), operands.end());
  taken[1] = shared_matrix(operands[0], operands[1]);
  if (const Value a = untransposed(operands[0])) {
    taken[0] = a;
    op.transpose_a = !op.transpose_a;
  }
  if (const Value b = untransposed(taken[1])) {
    taken[1] = b;
    op.transpose_b = !op.transpose_b;
  }
  return std::ranges::equal(taken, operands) ? Value() : operands[0].builder().add(op, taken);
}

// A depthwise convolution with a few filters for each channel is a plain one on repeated channels.
Value without_multiplier(op::Conv op, Operands operands) {
  // From this many on, each group's filters fill a vector by themselves.
  constexpr int64_t kLeastWideMultiplier = 8;
  const int64_t multiplier = operands[1].size(0).constant().value_or(0) / op.groups;
  if (op.groups == 1 || operands[1].size(1) != 1 || multiplier < 2 ||
      multiplier >= kLeastWideMultiplier) {
    return {};
  }
  Shape shape = operands[0].shape();
  const Value column = make::reshape(operands[0], {product(shape), 1});
  const Value repeated = make::broadcast(column, {product(shape), multiplier});
  op.groups *= multiplier;
  shape.back() = op.groups;
  std::vector<Value> taken(operands.begin(), operands.end());
  taken[0] = make::reshape(repeated, shape);
  return operands[0].builder().add(op, taken);
}

// The pad that puts zeros around x. Its first operand is the image without them.
std::optional<Made<op::Pad>> zero_padding(Value x) {
  const std::optional<Dequantized> coded = as_dequantized(x);
  const Value stored = coded ? coded->integers : x;
  // A channels-first input is padded before its transpose, which no pass moves.
  const auto turned = made_by<op::Transpose>(stored);
  auto pad = made_by<op::Pad>(turned ? turned->operands[0] : stored);
  if (!pad || pad->op.mode != op::Pad::Mode::kConstant) return std::nullopt;
  if (turned) {
    const Dims& order = turned->op.order;
    pad->op = {pad->op.mode, permuted(pad->op.begin, order), permuted(pad->op.end, order)};
    pad->operands[0] = make::transpose(pad->operands[0], order);
  }
  if (!coded) return scalar_of(pad->operands[1]) == 0.0F ? pad : std::nullopt;
  const ConstantPtr filling = constant_of(pad->operands[1]);
  const std::optional<Grid> grid = coded->grid();
  if (!filling || !grid || filling->load().to_ints()[0] != grid->zero_point) return std::nullopt;
  pad->operands[0] = coded->with(pad->operands[0]).add();
  return pad;
}

// Zeros put around the image become the convolution's own padding.
Value simpler(op::Conv op, Operands operands) {
  if (const Value plain = without_multiplier(op, operands)) return plain;
  const auto pad = zero_padding(operands[0]);
  if (!pad) return {};
  const Shape& begin = pad->op.begin;
  const Shape& end = pad->op.end;
  if (!all_zero({begin.front(), end.front(), begin.back(), end.back()})) return {};
  for (int i = 0; i < op.window.rank(); ++i) {
    op.window.pad_begin[i] = op.window.pad_begin[i] + begin[i + 1];
    op.window.pad_end[i] = op.window.pad_end[i] + end[i + 1];
  }
  std::vector<Value> taken(operands.begin(), operands.end());
  taken[0] = pad->operands[0];
  return op.window.ceil_mode ? Value() : operands[0].builder().add(op, taken);
}

// A window of one element, or one that covers the image.
Value simpler(const op::Pool& op, Operands operands) {
  using Kind = op::Pool::Kind;
  const Window& window = op.window;
  const Value x = operands[0];
  const Dims ones = Dims::filled(window.rank(), 1);
  if (op.kind == Kind::kArgMax || !all_zero(window.pad_begin) || !all_zero(window.pad_end) ||
      window.dilation != ones) {
    return {};
  }
  if (window.kernel == ones && window.stride == ones) return x;
  Dims axes;
  for (int i = 0; i < window.rank(); ++i) {
    if (x.size(i + 1) != window.kernel[i]) return {};
    axes.push_back(i + 1);
  }
  if (op.kind == Kind::kMax) return make::reduce(x, Reduction::kMax, axes);
  return make::reduce(x, op.kind == Kind::kSum ? Reduction::kSum : Reduction::kMean, axes);
}

// Their simpler forms give the gradient to others in a tie. Exporters write smooth functions with
// min(x, 0), and count on its half at 0.
bool has_own_rule_for_ties(const Node& node) {
  const auto* binary = node.as<op::Binary>();
  const auto* pool = node.as<op::Pool>();
  return (binary != nullptr && (binary->fn == BinaryFn::kMin || binary->fn == BinaryFn::kMax)) ||
         (pool != nullptr && pool->kind == op::Pool::Kind::kMax);
}

}  // namespace

Rule simplify() {
  return [](Rewriter& rewriter, const Node& node, Operands operands) {
    if (rewriter.options().before_gradients && has_own_rule_for_ties(node)) return Value();
    return visit_op([&](const auto& op) { return simpler(op, operands); }, node.op);
  };
}

}  // namespace twite::rules

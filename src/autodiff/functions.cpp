// The derivatives of the elementwise functions, a row for each.
//
// Where it can, a slope is taken from the result. The forward function then fuses into the product
// before it, and its operand is never stored. Masks are floats, so that a row fuses into a chain.
#include <cmath>
#include <limits>
#include <numbers>

#include "autodiff/rules.h"
#include "passes/rewriter.h"

namespace twite::autodiff {
namespace {

using make::map;
using U = UnaryFn;
using B = BinaryFn;

Value negated(Value x) { return map(x, U::kNeg); }
Value one_minus(Value x) { return make::scalar_like(x, 1) - x; }
Value positive_mask(Value x) {
  return map(x, U::kInside, 0, std::numeric_limits<float>::infinity());
}
Value choose(Value mask, Value yes, Value no) {
  return gate(yes, mask) + gate(no, one_minus(mask));
}
Value root_of_one_minus_square(Value x) { return map(one_minus(x) * (x + 1), U::kSqrt); }

// y = f(x), and g is y's gradient.
struct At {
  Value g;
  Value x;
  Value y;
  float alpha;
  float beta;
};

Value leaky_relu_slope(const At& at) {
  const Value positive = positive_mask(at.alpha >= 0 ? at.y : at.x);
  if (at.alpha >= 0 && at.alpha <= 1) return at.g * map(positive, U::kClamp, at.alpha, 1);
  return choose(positive, at.g, at.g * at.alpha);
}

Value elu_slope(const At& at) {
  return choose(positive_mask(at.alpha >= 0 ? at.y : at.x), at.g, at.g * (at.y + at.alpha));
}

Value hard_swish_slope(const At& at) {
  const Value ramp = map(at.x, U::kHardSigmoid, at.alpha, at.beta);
  return at.g * (ramp + gate(at.x * at.alpha, map(ramp, U::kInside, 0, 1)));
}

Value silu_slope(const At& at) {
  const Value sigmoid = map(at.x, U::kSigmoid);
  return at.g * (sigmoid * (at.x * one_minus(sigmoid) + 1));
}

Value gelu_slope(const At& at) {
  constexpr double kRootOfHalf = std::numbers::sqrt2 / 2;
  const Value below = (map(at.x * kRootOfHalf, U::kErf) + 1) * 0.5;
  const Value density = map(at.x * at.x * -0.5, U::kExp) * (kRootOfHalf * std::numbers::inv_sqrtpi);
  return at.g * (below + at.x * density);
}

Value gelu_tanh_slope(const At& at) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = 0.044715 * kLinear;
  const Value square = at.x * at.x;
  const Value sigmoid = map(at.x * (square * kCubic + kLinear), U::kSigmoid);
  return at.g * (sigmoid * (at.x * one_minus(sigmoid) * (square * (3 * kCubic) + kLinear) + 1));
}

struct UnarySlope {
  UnaryFn fn;
  Value (*of_x)(const At& at) = nullptr;
  bool always_finite = false;
};

constexpr UnarySlope kUnarySlopes[] = {
    {U::kIdentity, [](const At& at) { return at.g; }, true},
    {U::kAbs, [](const At& at) { return times(at.g, map(at.x, U::kSign)); }},
    {U::kNeg, [](const At& at) { return negated(at.g); }, true},
    {U::kSign},
    {U::kFloor},
    {U::kCeil},
    {U::kRound},
    {U::kSqrt, [](const At& at) { return at.g / (at.y * 2); }},
    {U::kReciprocal, [](const At& at) { return negated(at.g) * (at.y * at.y); }},
    {U::kExp, [](const At& at) { return times(at.g, at.y); }},
    {U::kExpm1, [](const At& at) { return times(at.g, at.y + 1); }},
    {U::kLog, [](const At& at) { return at.g / at.x; }},
    {U::kLog1p, [](const At& at) { return at.g / (at.x + 1); }},
    {U::kSin, [](const At& at) { return times(at.g, map(at.x, U::kCos)); }},
    {U::kCos, [](const At& at) { return negated(at.g) * map(at.x, U::kSin); }},
    {U::kTan, [](const At& at) { return times(at.g, at.y * at.y + 1); }},
    {U::kAsin, [](const At& at) { return at.g / root_of_one_minus_square(at.x); }},
    {U::kAcos, [](const At& at) { return negated(at.g) / root_of_one_minus_square(at.x); }},
    {U::kAtan, [](const At& at) { return at.g / (at.x * at.x + 1); }},
    {U::kSinh, [](const At& at) { return times(at.g, map(at.x, U::kCosh)); }},
    {U::kCosh, [](const At& at) { return times(at.g, map(at.x, U::kSinh)); }},
    {U::kTanh, [](const At& at) { return times(at.g, one_minus(at.y * at.y)); }},
    {U::kAsinh, [](const At& at) { return at.g / map(at.x * at.x + 1, U::kSqrt); }},
    {U::kAcosh, [](const At& at) { return at.g / map((at.x - 1) * (at.x + 1), U::kSqrt); }},
    {U::kAtanh, [](const At& at) { return at.g / (one_minus(at.x) * (at.x + 1)); }},
    {U::kErf,
     [](const At& at) {
       return at.g * map(negated(at.x * at.x), U::kExp) * (2 * std::numbers::inv_sqrtpi);
     }},
    {U::kSigmoid, [](const At& at) { return times(at.g, at.y * one_minus(at.y)); }},
    {U::kSoftplus, [](const At& at) { return times(at.g, map(at.x, U::kSigmoid)); }},
    {U::kClamp, [](const At& at) { return gate(at.g, map(at.y, U::kInside, at.alpha, at.beta)); },
     true},
    {U::kLeakyRelu, leaky_relu_slope, true},
    {U::kElu, elu_slope},
    {U::kHardSigmoid,
     [](const At& at) { return gate(at.g * at.alpha, map(at.y, U::kInside, 0, 1)); }, true},
    {U::kHardSwish, hard_swish_slope},
    {U::kSilu, silu_slope},
    {U::kGelu, gelu_slope},
    {U::kGeluTanh, gelu_tanh_slope},
    {U::kInside},
    {U::kNot},
    {U::kIsNan},
    {U::kIsInf},
};

// y = f(a, b), and g is y's gradient.
struct Between {
  Value g;
  Value a;
  Value b;
  Value y;
};

Value unchanged(const Between& at) { return at.g; }

// Of a remainder, for its divisor.
Value quotient_slope(const Between& at) { return at.g * map((at.y - at.a) / at.b, U::kRound); }

Value base_slope(const Between& at) {
  if (scalar_of(at.b) == 2.0F) return at.g * at.a * 2;
  return gate(at.g * at.b * make::binary(B::kPow, at.a, at.b - 1), at.b);
}

// All of the gradient where `larger` is, and half of it in a tie. Equal infinities have a
// difference of NaN, which is inside neither range.
Value share_of_winner(Value g, Value larger, Value smaller) {
  const Value side = map(larger - smaller, U::kSign);
  const Value share = (map(side, U::kInside, 0, 2) - map(side, U::kInside, -2, 0) + 1) * 0.5;
  return gate(g * share, share);
}

Value over_squared_radius(const Between& at, Value numerator) {
  const Value square = at.a * at.a + at.b * at.b;
  return gate(at.g * numerator / square, square);
}

struct BinarySlope {
  BinaryFn fn;
  Value (*of_a)(const Between& at) = nullptr;
  Value (*of_b)(const Between& at) = nullptr;
  bool always_finite = false;
};

constexpr BinarySlope kBinarySlopes[] = {
    {B::kAdd, unchanged, unchanged, true},
    {B::kSub, unchanged, [](const Between& at) { return negated(at.g); }, true},
    {B::kMul, [](const Between& at) { return times(at.g, at.b); },
     [](const Between& at) { return times(at.g, at.a); }},
    {B::kDiv, [](const Between& at) { return at.g / at.b; },
     [](const Between& at) { return negated(at.g) * (at.y / at.b); }},
    {B::kMod, unchanged, quotient_slope},
    {B::kRem, unchanged, quotient_slope},
    {B::kPow, base_slope,
     [](const Between& at) { return gate(at.g * at.y * map(at.a, U::kLog), at.a); }},
    {B::kMin, [](const Between& at) { return share_of_winner(at.g, at.b, at.a); },
     [](const Between& at) { return share_of_winner(at.g, at.a, at.b); }, true},
    {B::kMax, [](const Between& at) { return share_of_winner(at.g, at.a, at.b); },
     [](const Between& at) { return share_of_winner(at.g, at.b, at.a); }, true},
    {B::kPrelu, [](const Between& at) { return choose(positive_mask(at.a), at.g, at.g * at.b); },
     [](const Between& at) { return gate(at.g * at.a, one_minus(positive_mask(at.a))); }},
    {B::kGate, [](const Between& at) { return gate(at.g, at.b); }, nullptr, true},
    {B::kAtan2, [](const Between& at) { return over_squared_radius(at, at.b); },
     [](const Between& at) { return over_squared_radius(at, negated(at.a)); }},
    {B::kEqual},
    {B::kLess},
    {B::kLessEqual},
    {B::kAnd},
    {B::kOr},
    {B::kXor},
    {B::kShiftLeft},
    {B::kShiftRight},
};

template <class Row, size_t N>
constexpr bool has_every_function(const Row (&rows)[N]) {
  for (size_t i = 0; i < N; ++i) {
    if (static_cast<size_t>(rows[i].fn) != i) return false;
  }
  return N == static_cast<size_t>(decltype(Row::fn)::kCount);
}
static_assert(has_every_function(kUnarySlopes));
static_assert(has_every_function(kBinarySlopes));

auto slope_of(BinaryFn fn, size_t operand) {
  const BinarySlope& row = kBinarySlopes[static_cast<size_t>(fn)];
  return operand == 0 ? row.of_a : row.of_b;
}

bool is_plain_number(Value x) { return std::isnormal(scalar_of(x).value_or(0)); }

// Zero wherever the gradient is.
Value only_where_needed(Value term, Value gradient) {
  return is_plain_number(gradient) ? term : gate(term, gradient);
}

// Sums each `block` elements in a row along `axis`. The last block may be short.
Value sum_blocks(Value x, int axis, int64_t block) {
  Shape shape = x.shape();
  const Size blocks = ceil_div(shape[axis], block);
  op::Pad pad{.begin = Shape(shape.size()), .end = Shape(shape.size())};
  pad.end[axis] = blocks * block - shape[axis];
  shape[axis] = blocks;
  shape.insert(shape.begin() + axis + 1, block);
  const Value split = make::reshape(x.builder().add(pad, {x, make::scalar_like(x, 0)}), shape);
  return make::squeeze(make::reduce(split, Reduction::kSum, {axis + 1}), {axis + 1});
}

}  // namespace

bool has_slope(UnaryFn fn) { return kUnarySlopes[static_cast<size_t>(fn)].of_x != nullptr; }
bool has_slope(BinaryFn fn, size_t operand) { return slope_of(fn, operand) != nullptr; }

Value equal_mask(Value a, Value b) { return make::cast(make::binary(B::kEqual, a, b), a.dtype()); }
Value zero_mask(Value x) { return equal_mask(x, make::scalar_like(x, 0)); }

Value times(Value gradient, Value factor) {
  return scalar_of(gradient) == 1.0F ? factor : gradient * factor;
}

void pull_back(const op::Map& op, const Step& step) {
  const auto [fn, alpha, beta] = op.unary;
  const UnarySlope& row = kUnarySlopes[static_cast<size_t>(fn)];
  const Value term = row.of_x({step.compact(), step.operands[0], step.result(), alpha, beta});
  step.give(0, row.always_finite ? term : only_where_needed(term, step.compact()));
}

void pull_back(const op::Binary& op, const Step& step) {
  const Between at{step.compact(), step.operands[0], step.operands[1], step.result()};
  if (op.fn == B::kMul && at.a == at.b) {
    step.give(0, only_where_needed(times(at.g, at.a) * 2, at.g));
    return;
  }
  const bool scales = (op.fn == B::kMul && is_plain_number(at.a)) ||
                      ((op.fn == B::kMul || op.fn == B::kDiv) && is_plain_number(at.b));
  const bool finite = scales || kBinarySlopes[static_cast<size_t>(op.fn)].always_finite;
  // The second is usually the small one, and once it has its sum the first operand can go.
  for (const size_t operand : {size_t{1}, size_t{0}}) {
    if (!step.wanted[operand]) continue;
    const Value term = slope_of(op.fn, operand)(at);
    step.give_summed(operand, finite ? term : only_where_needed(term, at.g));
  }
}

void pull_back(const op::Select& /*op*/, const Step& step) {
  const Value zero = make::scalar_like(step.result(), 0);
  if (step.wanted[1]) step.give_summed(1, make::select(step.operands[0], step.compact(), zero));
  if (step.wanted[2]) step.give_summed(2, make::select(step.operands[0], zero, step.compact()));
}

void pull_back(const op::Detach& /*op*/, const Step& step) { step.give(1, step.compact()); }

void pull_back(const op::Cast& /*op*/, const Step& step) {
  step.give(0, make::cast(step.compact(), step.operands[0].dtype()));
}

void pull_back(const op::Dequantize& op, const Step& step) {
  const DType dtype = step.result().dtype();
  const Value scale = step.operands[1];
  const Value ones = make::broadcast(make::scalar(step.builder, dtype, 1), scale.shape());
  Value term = step.compact() * step.builder.add(op, {step.operands[0], ones, step.operands[2]});
  if (op.block > 1) term = sum_blocks(term, op.axis, op.block);
  step.give(1, sum_to(term, term.shape(), scale.shape()));
}

}  // namespace twite::autodiff

// Arithmetic on each element, with PyTorch's type promotion.
#include <cmath>
#include <numbers>

#include "formats/aten/algebra.h"

namespace twite::aten {
namespace {

using std::numbers::pi;

// ---- One operand

template <UnaryFn Fn>
Results exact_function(const Call& call) {
  return {make::map(call.self(), Fn)};
}

template <UnaryFn Fn>
Results float_function(const Call& call) {
  return {make::map(make::cast(call.self(), float_type(call.self().dtype())), Fn)};
}

template <Value (*Formula)(Value)>
Results unary_formula(const Call& call) {
  return {Formula(as_real(call.self()))};
}

Value truncated(Value x) {
  if (!is_float(x.dtype())) return x;
  return choose(below(x, 0), make::map(x, UnaryFn::kCeil), make::map(x, UnaryFn::kFloor));
}

Value rsqrt_of(Value x) { return make::map(sqrt_of(x), UnaryFn::kReciprocal); }
Value exp2_of(Value x) { return power(2, x); }
Value frac_of(Value x) { return x - truncated(x); }
Value degrees_of(Value x) { return x * (180 / pi); }
Value radians_of(Value x) { return x * (pi / 180); }
Value angle_of(Value x) { return choose(is_nan(x), x, like(below(x, 0), x) * pi); }
Value has_minus_sign(Value x) { return below(x, 0) | below(1 / x, 0); }

// In float64, so that the logarithm of a power of the base is whole, as callers that round it need.
template <int Base>
Value logarithm(Value x) {
  return log_of(make::cast(x, DType::kF64)) / std::log(double{Base});
}

Results trunc_elements(const Call& call) { return {truncated(call.self())}; }
Results square_elements(const Call& call) { return {call.self() * call.self()}; }

Results sign_elements(const Call& call) {
  const Value x = call.self();
  const Value sign = make::map(x, UnaryFn::kSign);
  return {is_float(x.dtype()) ? choose(is_nan(x), 0, sign) : sign};
}

Results round_to_decimals(const Call& call) {
  const Value x = as_real(call.self());
  const double decimals = call.real("decimals");
  const double unit = std::pow(10, std::abs(decimals));
  return {decimals < 0 ? make::map(x / unit, UnaryFn::kRound) * unit
                       : make::map(x * unit, UnaryFn::kRound) / unit};
}

Results nan_to_num(const Call& call) {
  const Value x = call.self();
  if (!is_float(x.dtype())) return {x};
  const auto given = [&](const char* name, double fallback) {
    return call.has(name) ? call.real(name) : fallback;
  };
  const double largest = largest_of(x.dtype());
  const Value finite = choose(equals(x, kInf), given("posinf", largest),
                              choose(equals(x, -kInf), given("neginf", -largest), x));
  return {choose(is_nan(x), given("nan", 0), finite)};
}

// ---- Two operands

struct OperandPair {
  Value a;
  Value b;
};

DType pair_type(const Call& call) { return result_type(std::array{call[size_t{0}], call[1]}); }

// A number keeps its precision beside a 16-bit float.
OperandPair operands_as(const Call& call, DType dtype) {
  if (is_float(dtype) && (call[size_t{0}].is_number() || call[1].is_number())) {
    dtype = math_type(dtype);
  }
  return {to_value(call.builder(), call[size_t{0}], dtype),
          to_value(call.builder(), call[1], dtype)};
}

OperandPair promoted_pair(const Call& call) { return operands_as(call, pair_type(call)); }

template <BinaryFn Fn>
Results binary_function(const Call& call) {
  const auto [a, b] = promoted_pair(call);
  return {make::binary(Fn, a, b)};
}

template <Value (*Formula)(Value, Value)>
Results binary_formula(const Call& call) {
  return {Formula(real_argument(call, 0, 2), real_argument(call, 1, 2))};
}

Value times_argument(const Call& call, Value x, const char* name) {
  const auto* whole = call[name].as<Size>();
  return whole != nullptr && *whole == 1 ? x : x * call.value(name, x.dtype());
}

template <BinaryFn Fn>
Results add_scaled(const Call& call) {
  const auto [a, b] = promoted_pair(call);
  return {make::binary(Fn, a, times_argument(call, b, "alpha"))};
}

Results subtract_reversed(const Call& call) {
  const auto [a, b] = promoted_pair(call);
  return {b - times_argument(call, a, "alpha")};
}

// As in Python, it agrees with the remainder, which the floor of a rounded quotient may not.
Value floor_quotient(Value a, Value b) {
  const Value quotient = (a - make::binary(BinaryFn::kMod, a, b)) / b;
  if (!is_float(a.dtype())) return quotient;
  const Value rounded = make::map(quotient, UnaryFn::kRound);
  return choose(equals(b, 0), a / b, choose(is_inf(b), -like(below(a * b, 0), a), rounded));
}

Results floor_divide(const Call& call) {
  const auto [a, b] = promoted_pair(call);
  return {floor_quotient(a, b)};
}

Results divide(const Call& call) {
  const std::string_view mode = call.text("rounding_mode");
  if (mode == "floor") return floor_divide(call);
  expect(mode.empty() || mode == "trunc", "there is no rounding mode ", quote(mode));
  const auto [a, b] =
      operands_as(call, mode.empty() ? float_type(pair_type(call)) : pair_type(call));
  return {mode.empty() ? a / b : truncated(a / b)};
}

Results float_power(const Call& call) {
  const auto [a, b] = operands_as(call, DType::kF64);
  return {power(a, b)};
}

template <BinaryFn Fn>
Results extreme_of_numbers(const Call& call) {
  const auto [a, b] = promoted_pair(call);
  return {choose(is_nan(a), b, choose(is_nan(b), a, make::binary(Fn, a, b)))};
}

Results heaviside(const Call& call) {
  const auto [x, at_zero] = promoted_pair(call);
  return {choose(equals(x, 0), at_zero, like(below(0, x), x))};
}

Value atan2_of(Value a, Value b) { return make::binary(BinaryFn::kAtan2, a, b); }
Value copysign_of(Value a, Value b) { return choose(has_minus_sign(b), -abs_of(a), abs_of(a)); }
Value ldexp_of(Value a, Value b) { return a * exp2_of(b); }

Value hypot_of(Value a, Value b) {
  a = make::cast(a, DType::kF64);
  b = make::cast(b, DType::kF64);
  return sqrt_of(a * a + b * b);
}

Value log2_add_exp2(Value a, Value b) {
  return log_add_exp(a * std::numbers::ln2, b * std::numbers::ln2) / std::numbers::ln2;
}

Value x_log1p_y(Value x, Value y) { return times_logarithm(x, make::map(y, UnaryFn::kLog1p), y); }

// ---- Three operands

Results clamp_elements(const Call& call) {
  const auto bound = [&](const char* name) { return call.has(name) ? call[name] : Argument(); };
  const std::array all{call[size_t{0}], bound("min"), bound("max")};
  Value x = make::cast(call.self(), result_type(all));
  const auto is_fixed = [](const Argument& limit) {
    const auto* whole = limit.as<Size>();
    return whole != nullptr ? whole->is_constant()
                            : limit.is_none() || limit.as<double>() != nullptr;
  };
  if (is_float(x.dtype()) && is_fixed(all[1]) && is_fixed(all[2])) {
    return {clamped(x, call.has("min") ? call.real("min") : -kInf,
                    call.has("max") ? call.real("max") : kInf)};
  }
  if (call.has("min")) {
    const Value low = call.value("min", x.dtype());
    x = with_gradient_of(larger(x, low), choose(below(x, low), low, x));
  }
  if (!call.has("max")) return {x};
  const Value high = call.value("max", x.dtype());
  return {with_gradient_of(smaller(x, high), choose(below(high, x), high, x))};
}

template <BinaryFn Fn>
Results add_combination(const Call& call) {
  const DType dtype = call.promoted({"self", "tensor1", "tensor2"});
  const Value first = times_argument(call, call.value("tensor1", dtype), "value");
  return {call.value("self", dtype) + make::binary(Fn, first, call.value("tensor2", dtype))};
}

// From the nearer end, so that both ends are exact.
Results lerp_elements(const Call& call) {
  const Value start = real_argument(call, 0, 3);
  const Value end = real_argument(call, 1, 3);
  const Value weight = real_argument(call, 2, 3);
  const Value span = end - start;
  return {choose(below(abs_of(weight), 0.5), start + weight * span, end - (1 - weight) * span)};
}

Results fake_quantize(const Call& call) {
  const Value x = as_real(call.self());
  const auto parameter = [&](const char* name) {
    const Value value = call.value(name, x.dtype());
    if (call.has("axis")) return make::along_axis(value, call.axis("axis", x.rank()), x.rank());
    return make::reshape(value, {});
  };
  const Value scale = parameter("scale");
  const Value zero = parameter("zero_point");
  const Value steps = make::map(x * (1 / scale), UnaryFn::kRound) + zero;
  const Value kept = clipped(steps, call.real("quant_min"), call.real("quant_max"));
  // The gradient goes straight through the rounding.
  return {with_gradient_of((kept - zero) * scale, choose(equals(kept, steps), x, 0))};
}

constexpr Operator kElementwiseOperators[] = {
    {"abs absolute", exact_function<UnaryFn::kAbs>, "self"},
    {"acos arccos", float_function<UnaryFn::kAcos>, "self"},
    {"acosh arccosh", float_function<UnaryFn::kAcosh>, "self"},
    {"add.Tensor add.Scalar", add_scaled<BinaryFn::kAdd>, "self other alpha=1"},
    {"addcdiv", add_combination<BinaryFn::kDiv>, "self tensor1 tensor2 value=1"},
    {"addcmul", add_combination<BinaryFn::kMul>, "self tensor1 tensor2 value=1"},
    {"angle", unary_formula<angle_of>, "self"},
    {"asin arcsin", float_function<UnaryFn::kAsin>, "self"},
    {"asinh arcsinh", float_function<UnaryFn::kAsinh>, "self"},
    {"atan arctan", float_function<UnaryFn::kAtan>, "self"},
    {"atan2 arctan2", binary_formula<atan2_of>, "self other"},
    {"atanh arctanh", float_function<UnaryFn::kAtanh>, "self"},
    {"bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor __and__.Tensor "
     "__and__.Scalar",
     binary_function<BinaryFn::kAnd>, "self other"},
    {"bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar bitwise_left_shift.Scalar_Tensor "
     "__lshift__.Tensor __lshift__.Scalar",
     binary_function<BinaryFn::kShiftLeft>, "self other"},
    {"bitwise_not", exact_function<UnaryFn::kNot>, "self"},
    {"bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor __or__.Tensor __or__.Scalar",
     binary_function<BinaryFn::kOr>, "self other"},
    {"bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar "
     "bitwise_right_shift.Scalar_Tensor __rshift__.Tensor __rshift__.Scalar",
     binary_function<BinaryFn::kShiftRight>, "self other"},
    {"bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor __xor__.Tensor "
     "__xor__.Scalar",
     binary_function<BinaryFn::kXor>, "self other"},
    {"ceil", exact_function<UnaryFn::kCeil>, "self"},
    {"clamp clamp.Tensor clip clip.Tensor", clamp_elements, "self min=None max=None"},
    {"clamp_max clamp_max.Tensor", clamp_elements, "self max"},
    {"clamp_min clamp_min.Tensor", clamp_elements, "self min"},
    {"copysign.Tensor copysign.Scalar", binary_formula<copysign_of>, "self other"},
    {"cos", float_function<UnaryFn::kCos>, "self"},
    {"cosh", float_function<UnaryFn::kCosh>, "self"},
    {"deg2rad", unary_formula<radians_of>, "self"},
    {"div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode divide.Tensor divide.Scalar "
     "divide.Tensor_mode divide.Scalar_mode true_divide.Tensor true_divide.Scalar",
     divide, "self other rounding_mode=None"},
    {"erf special_erf", float_function<UnaryFn::kErf>, "self"},
    {"exp", float_function<UnaryFn::kExp>, "self"},
    {"exp2 special_exp2", unary_formula<exp2_of>, "self"},
    {"expm1 special_expm1", float_function<UnaryFn::kExpm1>, "self"},
    {"fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask", fake_quantize,
     "self scale zero_point axis quant_min quant_max"},
    {"fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask "
     "fake_quantize_per_tensor_affine.tensor_qparams",
     fake_quantize, "self scale zero_point quant_min quant_max"},
    {"float_power.Tensor_Tensor float_power.Tensor_Scalar float_power.Scalar", float_power,
     "self exponent"},
    {"floor", exact_function<UnaryFn::kFloor>, "self"},
    {"floor_divide floor_divide.Scalar", floor_divide, "self other"},
    {"fmax", extreme_of_numbers<BinaryFn::kMax>, "self other"},
    {"fmin", extreme_of_numbers<BinaryFn::kMin>, "self other"},
    {"fmod.Tensor fmod.Scalar", binary_function<BinaryFn::kRem>, "self other"},
    {"frac", unary_formula<frac_of>, "self"},
    {"heaviside", heaviside, "self values"},
    {"hypot", binary_formula<hypot_of>, "self other"},
    {"ldexp.Tensor", binary_formula<ldexp_of>, "self other"},
    {"lerp.Tensor lerp.Scalar", lerp_elements, "self end weight"},
    {"log", float_function<UnaryFn::kLog>, "self"},
    {"log10", unary_formula<logarithm<10>>, "self"},
    {"log1p special_log1p", float_function<UnaryFn::kLog1p>, "self"},
    {"log2", unary_formula<logarithm<2>>, "self"},
    {"logaddexp", binary_formula<log_add_exp>, "self other"},
    {"logaddexp2", binary_formula<log2_add_exp2>, "self other"},
    {"maximum max.other", binary_function<BinaryFn::kMax>, "self other"},
    {"minimum min.other", binary_function<BinaryFn::kMin>, "self other"},
    {"mul.Tensor mul.Scalar multiply.Tensor multiply.Scalar", binary_function<BinaryFn::kMul>,
     "self other"},
    {"nan_to_num", nan_to_num, "self nan=None posinf=None neginf=None"},
    {"neg negative", exact_function<UnaryFn::kNeg>, "self"},
    {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", binary_function<BinaryFn::kPow>,
     "self exponent"},
    {"rad2deg", unary_formula<degrees_of>, "self"},
    {"reciprocal", float_function<UnaryFn::kReciprocal>, "self"},
    {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", binary_function<BinaryFn::kMod>,
     "self other"},
    {"round", exact_function<UnaryFn::kRound>, "self"},
    {"round.decimals special_round", round_to_decimals, "self decimals=0"},
    {"rsqrt", unary_formula<rsqrt_of>, "self"},
    {"rsub.Tensor rsub.Scalar", subtract_reversed, "self other alpha=1"},
    {"sigmoid special_expit", float_function<UnaryFn::kSigmoid>, "self"},
    {"sign sgn", sign_elements, "self"},
    {"signbit", unary_formula<has_minus_sign>, "self"},
    {"sin", float_function<UnaryFn::kSin>, "self"},
    {"sinh", float_function<UnaryFn::kSinh>, "self"},
    {"special_xlog1py special_xlog1py.self_scalar special_xlog1py.other_scalar",
     binary_formula<x_log1p_y>, "self other"},
    {"sqrt", float_function<UnaryFn::kSqrt>, "self"},
    {"square", square_elements, "self"},
    {"sub.Tensor sub.Scalar subtract.Tensor subtract.Scalar", add_scaled<BinaryFn::kSub>,
     "self other alpha=1"},
    {"tan", float_function<UnaryFn::kTan>, "self"},
    {"tanh", float_function<UnaryFn::kTanh>, "self"},
    {"trunc fix", trunc_elements, "self"},
    {"xlogy.Tensor xlogy.Scalar_Self xlogy.Scalar_Other special_xlogy special_xlogy.self_scalar "
     "special_xlogy.other_scalar",
     binary_formula<x_log_y>, "self other"},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace twite::aten

// Special functions. They are computed in float64, and are good to float32's precision.
#include <cmath>
#include <numbers>

#include "formats/aten/algebra.h"

namespace twite::aten {
namespace {

using std::numbers::inv_sqrtpi;
constexpr double kHalfTurn = std::numbers::pi;

template <Value (*Function)(Value)>
Results in_float64(const Call& call) {
  return {Function(make::cast(call.self(), DType::kF64))};
}

Value erf_of(Value x) { return make::map(x, UnaryFn::kErf); }

// 1 - erf cancels in the tail, where an asymptotic series takes over.
Value erfc_of(Value x) {
  const Value series = polynomial(0.5 / (x * x), {10395, -945, 105, -15, 3, -1, 1});
  return choose(below(4.3, x), exp_of(-x * x) * inv_sqrtpi / x * series, 1 - erf_of(x));
}

// Winitzki's estimate, and then Newton's steps.
Value erfinv_of(Value y) {
  constexpr double kShape = 0.147;
  const Value logs = make::map(-y * y, UnaryFn::kLog1p);
  const Value middle = logs * 0.5 + 2 / (kHalfTurn * kShape);
  Value x = make::map(y, UnaryFn::kSign) *
            sqrt_of(larger(sqrt_of(middle * middle - logs / kShape) - middle, 0));
  for (int i = 0; i < 3; ++i) x = x - (erf_of(x) - y) * exp_of(x * x) / (2 * inv_sqrtpi);
  return choose(equals(abs_of(y), 1), y * kInf, x);
}

Value normal_share(Value x) { return erfc_of(x / -std::numbers::sqrt2) * 0.5; }
Value entropy_of(Value x) { return choose(below(x, 0), -kInf, -x_log_y(x, x)); }

Value sinc_of(Value x) {
  return choose(equals(x, 0), 1, make::map(x * kHalfTurn, UnaryFn::kSin) / (x * kHalfTurn));
}

// These two reflect a negative argument, and step it up to where Stirling's series is exact enough.
constexpr int kStirlingShift = 8;

Value fraction_in_radians(Value x) { return (x - make::map(x, UnaryFn::kRound)) * kHalfTurn; }

Value log_gamma(Value x) {
  const Value start = choose(below(x, 0), 1 - x, x);
  Value steps = start;
  for (int i = 1; i < kStirlingShift; ++i) steps = steps * ((start + i) / (start + kStirlingShift));
  const Value z = start + kStirlingShift;
  const Value y = (z - (kStirlingShift - 0.5)) * log_of(z) - z + std::log(2 * kHalfTurn) / 2 -
                  log_of(steps) +
                  polynomial(1 / (z * z), {-1.0 / 1680, 1.0 / 1260, -1.0 / 360, 1.0 / 12}) / z;
  const Value reflected =
      log_of(kHalfTurn / abs_of(make::map(fraction_in_radians(x), UnaryFn::kSin))) - y;
  return choose(is_inf(x), kInf, choose(below(x, 0), reflected, y));
}

Value digamma_of(Value x) {
  const Value start = choose(below(x, 0), 1 - x, x);
  const Value z = start + kStirlingShift;
  Value y = log_of(z) - 0.5 / z +
            polynomial(1 / (z * z), {1.0 / 240, -1.0 / 252, 1.0 / 120, -1.0 / 12, 0});
  for (int i = 0; i < kStirlingShift; ++i) y = y - 1 / (i == 0 ? start : start + i);
  const Value slope = make::map(fraction_in_radians(x), UnaryFn::kTan);
  return choose(below(x, 0), choose(equals(slope, 0), kNan, y - kHalfTurn / slope), y);
}

Results logit(const Call& call) {
  Value x = as_real(call.self());
  if (call.has("eps") && call.real("eps") >= 0)
    x = clamped(x, call.real("eps"), 1 - call.real("eps"));
  return {log_of(x / (1 - x))};
}

constexpr Operator kSpecialOperators[] = {
    {"digamma special_digamma special_psi", in_float64<digamma_of>, "self"},
    {"erfc special_erfc", in_float64<erfc_of>, "self"},
    {"erfinv special_erfinv", in_float64<erfinv_of>, "self"},
    {"lgamma special_gammaln", in_float64<log_gamma>, "self"},
    {"logit special_logit", logit, "self eps=None"},
    {"sinc special_sinc", in_float64<sinc_of>, "self"},
    {"special_entr", in_float64<entropy_of>, "self"},
    {"special_ndtr", in_float64<normal_share>, "self"},
};

}  // namespace

std::span<const Operator> special_operators() { return kSpecialOperators; }

}  // namespace twite::aten

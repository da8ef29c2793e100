// Comparisons and logic, and choosing elements by their results.
#include <array>

#include "formats/aten/algebra.h"

namespace twite::aten {
namespace {

template <BinaryFn Fn, bool Swapped = false, bool Negated = false>
Results compare_elements(const Call& call) {
  const DType dtype = call.promoted({"self", "other"});
  const Value result = make::binary(Fn, call.value(Swapped ? "other" : "self", dtype),
                                    call.value(Swapped ? "self" : "other", dtype));
  return {Negated ? ~result : result};
}

template <BinaryFn Fn>
Results logical(const Call& call) {
  return {make::binary(Fn, truth_of(call.self()), call.value("other", DType::kBool))};
}

Results logical_not(const Call& call) { return {~truth_of(call.self())}; }

Value is_finite(Value x) { return below(abs_of(as_real(x)), kInf); }
Value is_plus_inf(Value x) { return equals(as_real(x), kInf); }
Value is_minus_inf(Value x) { return equals(as_real(x), -kInf); }

template <Value (*Test)(Value)>
Results test_elements(const Call& call) {
  return {Test(call.self())};
}

Results is_close(const Call& call) {
  const DType dtype = call.promoted({"self", "other"});
  const Value a = widened(call.value("self", dtype));
  const Value b = widened(call.value("other", dtype));
  const Value error = abs_of(a - b);
  const Value allowed = abs_of(b) * call.real("rtol") + call.real("atol");
  const Value close = equals(a, b) | (is_finite(error) & at_most(error, allowed));
  return {call.flag("equal_nan") ? close | (is_nan(a) & is_nan(b)) : close};
}

Results is_in(const Call& call) {
  const DType dtype = result_type(std::array{call[size_t{0}], call[1]});
  const Value elements = make::unsqueeze(to_value(call.builder(), call[size_t{0}], dtype), {-1});
  const Value matches = equals(elements, flat(to_value(call.builder(), call[1], dtype)));
  const Value found = make::squeeze(make::reduce(matches, Reduction::kMax, {-1}), {-1});
  return {call.flag("invert") ? ~found : found};
}

Results where_elements(const Call& call) {
  const DType dtype = call.promoted({"self", "other"});
  return {choose(call.value("condition", DType::kBool), call.value("self", dtype),
                 call.value("other", dtype))};
}

Results masked_fill(const Call& call) {
  const Value x = call.self();
  return {choose(call.value("mask", DType::kBool), call.value("value", x.dtype()), x)};
}

template <bool Upper>
Results triangle(const Call& call) {
  const Value limit = make::size(call.builder(), call.size("diagonal"));
  return {triangle_of(call.tensor("self", 2), limit, Upper)};
}

constexpr Operator kComparisonOperators[] = {
    {"eq.Tensor eq.Scalar", compare_elements<BinaryFn::kEqual>, "self other"},
    {"ge.Tensor ge.Scalar greater_equal.Tensor greater_equal.Scalar",
     compare_elements<BinaryFn::kLessEqual, true>, "self other"},
    {"gt.Tensor gt.Scalar greater.Tensor greater.Scalar", compare_elements<BinaryFn::kLess, true>,
     "self other"},
    {"isclose", is_close, "self other rtol=1e-05 atol=1e-08 equal_nan=False"},
    {"isfinite", test_elements<is_finite>, "self"},
    {"isin.Scalar_Tensor", is_in, "element test_elements assume_unique=False invert=False"},
    {"isin.Tensor_Scalar", is_in, "elements test_element assume_unique=False invert=False"},
    {"isin.Tensor_Tensor", is_in, "elements test_elements assume_unique=False invert=False"},
    {"isinf", test_elements<is_inf>, "self"},
    {"isnan", test_elements<is_nan>, "self"},
    {"isneginf", test_elements<is_minus_inf>, "self"},
    {"isposinf", test_elements<is_plus_inf>, "self"},
    {"le.Tensor le.Scalar less_equal.Tensor less_equal.Scalar",
     compare_elements<BinaryFn::kLessEqual>, "self other"},
    {"logical_and", logical<BinaryFn::kAnd>, "self other"},
    {"logical_not", logical_not, "self"},
    {"logical_or", logical<BinaryFn::kOr>, "self other"},
    {"logical_xor", logical<BinaryFn::kXor>, "self other"},
    {"lt.Tensor lt.Scalar less.Tensor less.Scalar", compare_elements<BinaryFn::kLess>,
     "self other"},
    {"masked_fill.Tensor masked_fill.Scalar", masked_fill, "self mask value"},
    {"ne.Tensor ne.Scalar not_equal.Tensor not_equal.Scalar",
     compare_elements<BinaryFn::kEqual, false, true>, "self other"},
    {"tril", triangle<false>, "self diagonal=0"},
    {"triu", triangle<true>, "self diagonal=0"},
    {"where.self where.Scalar where.ScalarSelf where.ScalarOther", where_elements,
     "condition self other"},
};

}  // namespace

std::span<const Operator> comparison_operators() { return kComparisonOperators; }

}  // namespace twite::aten

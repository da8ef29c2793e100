#include "formats/aten/arithmetic.h"

#include <algorithm>

#include "base/error.h"
#include "graph/make.h"

namespace twite::aten {
namespace {

Size truth_at_most(const Size& a, const Size& b) {
  if (const auto proof = prove_at_most(a, b)) return *proof ? 1 : 0;
  return min(max(b - a + 1, 0), 1);
}

Size truth_equal(const Size& a, const Size& b) {
  return min(truth_at_most(a, b), truth_at_most(b, a));
}

Size integer_power(const Size& base, const Size& exponent) {
  const int64_t count = exponent.constant().value_or(-1);
  if (count < 0 || count > 62) fail(Code::kUnsupported, "a power of sizes whose exponent varies");
  Size result = 1;
  for (int64_t i = 0; i < count; ++i) result = result * base;
  return result;
}

using S = const Size&;
using Fn = BinaryFn;

constexpr Formula kFormulas[] = {
    {"_operator.or_", "or", "Or", 1, [](S a, S b) { return max(a, b); },
     [](Value a, Value b) { return make::binary(Fn::kMax, a, b); }},
    {"_operator.and_", "and", "And", 2, [](S a, S b) { return min(a, b); },
     [](Value a, Value b) { return make::binary(Fn::kMin, a, b); }},
    {"_operator.eq", "==", "", 3, truth_equal,
     [](Value a, Value b) { return make::binary(Fn::kEqual, a, b); }},
    {"_operator.ne", "!=", "", 3, [](S a, S b) { return 1 - truth_equal(a, b); },
     [](Value a, Value b) { return make::map(make::binary(Fn::kEqual, a, b), UnaryFn::kNot); }},
    {"_operator.le", "<=", "", 3, truth_at_most,
     [](Value a, Value b) { return make::binary(Fn::kLessEqual, a, b); }},
    {"_operator.ge", ">=", "", 3, [](S a, S b) { return truth_at_most(b, a); },
     [](Value a, Value b) { return make::binary(Fn::kLessEqual, b, a); }},
    {"_operator.lt", "<", "", 3, [](S a, S b) { return truth_at_most(a + 1, b); },
     [](Value a, Value b) { return make::binary(Fn::kLess, a, b); }},
    {"_operator.gt", ">", "", 3, [](S a, S b) { return truth_at_most(b + 1, a); },
     [](Value a, Value b) { return make::binary(Fn::kLess, b, a); }},
    {"_operator.add", "+", "Add", 4, [](S a, S b) { return a + b; },
     [](Value a, Value b) { return a + b; }},
    {"_operator.sub", "-", "", 4, [](S a, S b) { return a - b; },
     [](Value a, Value b) { return a - b; }},
    {"_operator.pow", "**", "Pow", 6, integer_power,
     [](Value a, Value b) { return make::binary(Fn::kPow, a, b); }},
    {"_operator.mul", "*", "Mul", 5, [](S a, S b) { return a * b; },
     [](Value a, Value b) { return a * b; }},
    {"_operator.floordiv", "//", "FloorDiv", 5, [](S a, S b) { return floor_div(a, b); },
     [](Value a, Value b) { return make::map(a / b, UnaryFn::kFloor); }},
    {"_operator.mod", "%", "Mod", 5, [](S a, S b) { return floor_mod(a, b); },
     [](Value a, Value b) { return make::binary(Fn::kMod, a, b); }},
    {"_operator.truediv", "", "", 0, nullptr, [](Value a, Value b) { return a / b; }},
    {"_operator.lshift", "", "", 0, [](S a, S b) { return a * integer_power(2, b); }, nullptr},
    {"_operator.rshift", "", "", 0, [](S a, S b) { return floor_div(a, integer_power(2, b)); },
     nullptr},
    {"_operator.neg", "", "", 0, [](S a, S) { return -a; }, [](Value a, Value) { return a * -1; }},
    {"_operator.pos", "", "Integer", 0, [](S a, S) { return a; }, [](Value a, Value) { return a; }},
    {"torch.sym_max", "max", "Max", 0, [](S a, S b) { return max(a, b); },
     [](Value a, Value b) { return make::binary(Fn::kMax, a, b); }},
    {"torch.sym_min", "min", "Min", 0, [](S a, S b) { return min(a, b); },
     [](Value a, Value b) { return make::binary(Fn::kMin, a, b); }},
    {"torch.sym_not", "not", "", 0, [](S a, S) { return 1 - a; },
     [](Value a, Value) { return a * -1 + 1; }},
    {"torch.sym_float", "", "", 0, nullptr, [](Value a, Value) { return a; }},
    {"torch.sym_int", "", "", 0, [](S a, S) { return a; },
     [](Value a, Value) { return make::cast(a, DType::kI64); }},
    {"math.trunc", "", "", 0, [](S a, S) { return a; },
     [](Value a, Value) { return make::cast(a, DType::kI64); }},
    {"math.floor", "", "", 0, [](S a, S) { return a; },
     [](Value a, Value) { return make::map(a, UnaryFn::kFloor); }},
    {"math.ceil", "", "", 0, [](S a, S) { return a; },
     [](Value a, Value) { return make::map(a, UnaryFn::kCeil); }},
    {"builtins.round", "", "", 0, [](S a, S) { return a; },
     [](Value a, Value) { return make::map(a, UnaryFn::kRound); }},
    {"torch.sym_sqrt", "", "", 0, nullptr,
     [](Value a, Value) { return make::map(a, UnaryFn::kSqrt); }},
    {"torch._sym_sqrt", "", "", 0, nullptr,
     [](Value a, Value) { return make::map(a, UnaryFn::kSqrt); }},
};

const Formula* formula_of(std::string_view target) {
  const auto* found = std::ranges::find(kFormulas, target, &Formula::target);
  return found == std::end(kFormulas) ? nullptr : found;
}

}  // namespace

std::span<const Formula> formulas() { return kFormulas; }

bool is_arithmetic(std::string_view target) {
  return target == "torch.sym_ite" || formula_of(target) != nullptr;
}

Argument calculate(Builder& builder, std::string_view target, std::span<const Argument> operands) {
  const Formula* formula = formula_of(target);
  if (operands.empty() || operands.size() > 3 || (operands.size() == 3) != (formula == nullptr)) {
    fail(Code::kInvalidModel, "it has ", operands.size(), " operands");
  }
  Shape sizes;
  for (const Argument& operand : operands) {
    if (const auto* size = operand.as<Size>()) sizes.push_back(*size);
    if (const auto* flag = operand.as<bool>()) sizes.emplace_back(*flag ? 1 : 0);
  }
  const auto real = [&](size_t i) { return to_value(builder, operands[i], DType::kF64); };
  if (formula == nullptr) {
    if (sizes.size() == 3) return {sizes[0] * sizes[1] + (1 - sizes[0]) * sizes[2]};
    return {LateNumber{make::select(make::cast(real(0), DType::kBool), real(1), real(2))}};
  }
  if (sizes.size() == operands.size() && formula->on_sizes != nullptr) {
    const bool bitwise = formula->level == 1 || formula->level == 2;
    if (bitwise && prove_at_most(max(sizes.front(), sizes.back()), 1) != true) {
      fail(Code::kUnsupported, "a bitwise operation on sizes");
    }
    return {formula->on_sizes(sizes.front(), sizes.back())};
  }
  if (formula->on_values == nullptr) fail(Code::kInvalidModel, "its operands must be integers");
  return {LateNumber{formula->on_values(real(0), real(operands.size() - 1))}};
}

Size size_in(Value integer, bool changes) {
  Builder& builder = integer.builder();
  if (const auto tracked = builder.tracked(integer)) return tracked->at(0);
  if (changes || builder.depends_on_data(integer)) {
    return builder.measure(integer, {-kMaxSymbolValue, kMaxSymbolValue}).at(0);
  }
  return builder.sizes_in(integer, "an integer").at(0);
}

}  // namespace twite::aten

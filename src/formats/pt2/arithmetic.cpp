#include "formats/pt2/arithmetic.h"

#include <algorithm>

#include "base/error.h"
#include "formats/numerals.h"
#include "graph/make.h"

namespace twite::pt2 {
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

// A function of one operand gets it twice.
struct Formula {
  std::string_view target;
  std::string_view python;
  std::string_view sympy;
  int level;  // How tightly Python's sign binds, from 1. 0 for a function.
  Size (*on_sizes)(S a, S b);
  Value (*on_values)(Value a, Value b);
};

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
    {"torch.sym_sqrt", "", "", 0, nullptr,
     [](Value a, Value) { return make::map(a, UnaryFn::kSqrt); }},
    {"torch._sym_sqrt", "", "", 0, nullptr,
     [](Value a, Value) { return make::map(a, UnaryFn::kSqrt); }},
};

const Formula* formula_of(std::string_view target) {
  const auto* found = std::ranges::find(kFormulas, target, &Formula::target);
  return found == std::end(kFormulas) ? nullptr : found;
}

class SizeParser {
 public:
  SizeParser(std::string_view text, SizeLookup lookup) : rest_(text), lookup_(lookup) {}

  std::optional<Size> whole() {
    auto size = expression(1, 0);
    return rest_.empty() ? size : std::nullopt;
  }

  void visit_inputs() {
    while (until(rest_.find("L[")), take("L")) input_axis();
  }

 private:
  bool take(std::string_view word) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::string_view until(size_t end) {
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view word() {
    take("");
    return until(
        rest_.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"));
  }

  std::optional<Size> expression(int level, int depth) {
    constexpr int kMaxDepth = 64;
    std::optional<Size> left = depth < kMaxDepth ? atom(depth + 1) : std::nullopt;
    while (left) {
      take("");
      const auto* sign = std::ranges::find_if(
          kFormulas, [&](const Formula& f) { return f.level > 0 && rest_.starts_with(f.python); });
      if (sign == std::end(kFormulas) || sign->level < level) break;
      take(sign->python);
      const auto right = expression(sign->level + 1, depth + 1);
      if (!right) return std::nullopt;
      left = sign->on_sizes(*left, *right);
    }
    return left;
  }

  std::optional<Size> atom(int depth) {
    if (take("-")) {
      const auto size = expression(6, depth);
      return size ? std::optional(-*size) : std::nullopt;
    }
    if (take("(")) {
      const auto size = expression(1, depth);
      return take(")") ? size : std::nullopt;
    }
    if (take("Symbol('")) {
      const std::string name(word());
      until(rest_.find(')'));
      return take(")") ? lookup_(name) : std::nullopt;
    }
    const std::string_view name = word();
    if (name == "L") return input_axis();
    if (const auto number = parse_integer(name)) return Size(*number);
    const auto* function = std::ranges::find_if(
        kFormulas, [&](const Formula& f) { return f.sympy == name || f.python == name; });
    if (name.empty() || function == std::end(kFormulas) || !take("(")) return std::nullopt;
    std::optional<Size> result = expression(1, depth);
    if (result && name == "not") result = 1 - *result;
    while (result && take(",")) {
      const auto next = expression(1, depth);
      result = next ? std::optional(function->on_sizes(*result, *next)) : std::nullopt;
    }
    return take(")") ? result : std::nullopt;
  }

  std::optional<Size> input_axis() {
    std::string path;
    while (!take(".size()[")) {
      if (!rest_.starts_with('[') && !rest_.starts_with('.')) return lookup_(path);
      if (!path.empty()) path += '.';
      if (take("['")) {
        path += until(rest_.find('\''));
        take("']");
      } else if (take("[") || take(".")) {
        path += word();
        take("]");
      } else {
        return std::nullopt;
      }
    }
    const std::string_view axis = word();
    return take("]") ? lookup_(str(path, '/', axis)) : std::nullopt;
  }

  std::string_view rest_;
  SizeLookup lookup_;
};

}  // namespace

bool is_arithmetic(std::string_view target) {
  return target == "torch.sym_ite" || formula_of(target) != nullptr;
}

aten::Argument calculate(Builder& builder, std::string_view target,
                         std::span<const aten::Argument> operands) {
  const Formula* formula = formula_of(target);
  if (operands.empty() || operands.size() > 3 || (operands.size() == 3) != (formula == nullptr)) {
    fail(Code::kInvalidModel, "it has ", operands.size(), " operands");
  }
  Shape sizes;
  for (const aten::Argument& operand : operands) {
    if (const auto* size = operand.as<Size>()) sizes.push_back(*size);
    if (const auto* flag = operand.as<bool>()) sizes.emplace_back(*flag ? 1 : 0);
  }
  const auto real = [&](size_t i) { return aten::to_value(builder, operands[i], DType::kF64); };
  if (formula == nullptr) {
    if (sizes.size() == 3) return {sizes[0] * sizes[1] + (1 - sizes[0]) * sizes[2]};
    return {aten::LateNumber{make::select(make::cast(real(0), DType::kBool), real(1), real(2))}};
  }
  if (sizes.size() == operands.size() && formula->on_sizes != nullptr) {
    const bool bitwise = formula->level == 1 || formula->level == 2;
    if (bitwise && prove_at_most(max(sizes.front(), sizes.back()), 1) != true) {
      fail(Code::kUnsupported, "a bitwise operation on sizes");
    }
    return {formula->on_sizes(sizes.front(), sizes.back())};
  }
  if (formula->on_values == nullptr) fail(Code::kInvalidModel, "its operands must be integers");
  return {aten::LateNumber{formula->on_values(real(0), real(operands.size() - 1))}};
}

std::optional<Size> size_of_text(std::string_view text, SizeLookup lookup) {
  return SizeParser(text, lookup).whole();
}

std::vector<std::string> inputs_in(std::string_view guard) {
  std::vector<std::string> names;
  const auto note = [&](const std::string& name) -> std::optional<Size> {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
    return std::nullopt;
  };
  SizeParser(guard, note).visit_inputs();
  return names;
}

}  // namespace twite::pt2

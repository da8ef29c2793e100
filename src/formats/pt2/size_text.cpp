#include "formats/pt2/size_text.h"

#include <algorithm>

#include "base/text.h"
#include "formats/aten/arithmetic.h"
#include "formats/numerals.h"

namespace twite::pt2 {
namespace {

using aten::Formula;
using aten::formulas;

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
      const auto sign = std::ranges::find_if(
          formulas(), [&](const Formula& f) { return f.level > 0 && rest_.starts_with(f.python); });
      if (sign == formulas().end() || sign->level < level) break;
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
    const auto function = std::ranges::find_if(
        formulas(), [&](const Formula& f) { return f.sympy == name || f.python == name; });
    if (name.empty() || function == formulas().end() || !take("(")) return std::nullopt;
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

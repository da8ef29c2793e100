#include "formats/numerals.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"

namespace twite {
namespace {

bool all_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

std::optional<int64_t> parse_integer(std::string_view text) {
  const int64_t sign = text.starts_with('-') ? -1 : 1;
  if (sign < 0) text.remove_prefix(1);
  if (!all_digits(text)) return std::nullopt;
  int64_t value = 0;
  for (const char digit : text) {
    if (__builtin_mul_overflow(value, 10, &value) ||
        __builtin_add_overflow(value, sign * (digit - '0'), &value)) {
      return std::nullopt;
    }
  }
  return value;
}

std::optional<double> parse_real(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  int64_t exponent = 0;
  if (const size_t mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    const bool plus = text.substr(mark + 1).starts_with('+');
    const std::string_view written = text.substr(mark + (plus ? 2 : 1));
    const auto value = parse_integer(written);
    if (!value || (plus && !all_digits(written))) return std::nullopt;
    exponent = std::clamp<int64_t>(*value, INT32_MIN, INT32_MAX);
    text = text.substr(0, mark);
  }
  std::string_view fraction;
  if (const size_t point = text.find('.'); point != std::string_view::npos) {
    fraction = text.substr(point + 1);
    text = text.substr(0, point);
    if (!all_digits(fraction)) return std::nullopt;
  }
  if (!all_digits(text)) return std::nullopt;
  // Only the decimal mark depends on the locale, so strtod gets the number without one.
  const std::string plain = str(text, fraction, 'e', exponent - std::ssize(fraction));
  const double value = std::strtod(plain.c_str(), nullptr);
  return negative ? -value : value;
}

}  // namespace twite

// Decimal numbers in text, read the same in every locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace twite {

// Each gives nothing unless all of the text is one such number: "-12", or "-1.5e-07".
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);  // Correctly rounded.

}  // namespace twite

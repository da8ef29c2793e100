// Choosing names by a pattern.
#pragma once

#include <string_view>

namespace twite {

// `*` stands for any text, and `?` for one character.
inline bool matches_wildcards(std::string_view pattern, std::string_view name) {
  // At a mismatch, only the latest star has to take in one more character.
  size_t star = std::string_view::npos;
  size_t taken = 0;
  size_t p = 0;
  for (size_t n = 0; n < name.size();) {
    if (p < pattern.size() && pattern[p] == '*') {
      star = p++;
      taken = n;
    } else if (p < pattern.size() && pattern[p] == '?') {
      ++p, ++n;
      while (n < name.size() && (static_cast<unsigned char>(name[n]) & 0xC0) == 0x80) ++n;
    } else if (p < pattern.size() && pattern[p] == name[n]) {
      ++p, ++n;
    } else if (star != std::string_view::npos) {
      p = star + 1;
      n = ++taken;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

}  // namespace twite

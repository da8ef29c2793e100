// Text for a terminal. Names from files and from the command line go through `printable`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "twite/twite.hpp"

namespace twite::cli {

#ifdef __MINGW32__  // To that compiler, printf means Microsoft's old one, which lacks %zu.
[[gnu::format(gnu_printf, 1, 2)]]
#else
[[gnu::format(printf, 1, 2)]]
#endif
std::string format(const char* pattern, ...);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string lower_case(std::string text);
std::vector<std::string> split(const std::string& text, char separator);

// The start of a long text, and the ends of a long list.
std::string shorten(const std::string& text);
std::string abridge(std::vector<std::string> parts);
// "1 row", "2 rows".
std::string count_of(size_t count, const char* noun);

bool is_utf8(std::string_view text);
void append_utf8(char32_t code, std::string& text);

// One spelling for names that look alike: no space at the ends, one plain space for any gap, and
// the common accented letters as single characters, where macOS keeps two.
std::string clean_name(std::string_view text);

// Spells control characters and bytes that are not UTF-8 as \x1b.
std::string printable(std::string_view text);
// The same, but line feeds stay.
std::string printable_lines(std::string_view text);
// The same, in double quotes.
std::string quote(std::string_view text);

// "[1, 3]", "float32 [1, 3]", and "float32 [batch, 3]".
std::string describe(const std::vector<int64_t>& shape);
std::string describe(DType dtype, ShapeRef shape);
std::string describe(const Spec& spec);
// "scale 0.5, zero point 128"
std::string describe(const Quantization& how);
// "53.8 kB", "46.8 MB"
std::string describe_bytes(double bytes);

// "0.485,0.456,0.406"
template <typename Number>
std::string list_numbers(const std::vector<Number>& numbers) {
  std::string text;
  for (const Number number : numbers) text += format(text.empty() ? "%g" : ",%g", double{number});
  return text;
}

using Rows = std::vector<std::vector<std::string>>;

void print_line(std::string_view line);
// Prints the rows indented, with their columns aligned.
void print_table(const Rows& rows);
// The same after a blank line and a title, unless there are no rows.
void print_section(const std::string& title, const Rows& rows);
void print_report(const Report& report);

}  // namespace twite::cli

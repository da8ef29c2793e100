#include "text.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>

namespace twite::cli {
namespace {

struct Character {
  char32_t code = 0;
  size_t bytes = 0;  // 0 where the text is not UTF-8.
};

bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

Character first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t bytes = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC0 || lead > 0xF4 || text.size() < bytes) return {};
  char32_t code = lead & (0x7FU >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    if (!is_continuation(byte)) return {};
    code = code << 6 | (static_cast<uint8_t>(byte) & 0x3FU);
  }
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kLeast[bytes] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return {};
  return {code, bytes};
}

// Includes the marks that reverse the direction of the text after them.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x202A && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string escape(std::string_view text, bool keep_lines) {
  std::string escaped;
  while (!text.empty()) {
    const Character next = first_character(text);
    if (next.bytes > 0 && (!is_control(next.code) || (keep_lines && next.code == '\n'))) {
      escaped += text.substr(0, next.bytes);
      text.remove_prefix(next.bytes);
    } else {
      escaped += format("\\x%02x", static_cast<uint8_t>(text[0]));
      text.remove_prefix(1);
    }
  }
  return escaped;
}

size_t count_characters(const std::string& text) {
  return text.size() -
         static_cast<size_t>(std::count_if(text.begin(), text.end(), is_continuation));
}

}  // namespace

std::string format(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const int size = std::vsnprintf(nullptr, 0, pattern, arguments);
  va_end(arguments);
  std::string text(static_cast<size_t>(std::max(size, 0)), '\0');
  va_start(arguments, pattern);
  std::vsnprintf(text.data(), text.size() + 1, pattern, arguments);
  va_end(arguments);
  return text;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != &parts.front()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string lower_case(std::string text) {
  for (char& c : text) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return text;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t bytes = first_character(text).bytes;
    if (bytes == 0) return false;
    text.remove_prefix(bytes);
  }
  return true;
}

std::string printable(std::string_view text) { return escape(text, false); }
std::string printable_lines(std::string_view text) { return escape(text, true); }
std::string quote(std::string_view text) { return '"' + printable(text) + '"'; }

std::string describe(DType dtype, ShapeRef shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return name_of(dtype) + (" [" + join(sizes, ", ") + "]");
}

std::string describe(const Spec& spec) {
  if (!spec.has_shape) return name_of(spec.dtype) + std::string(" of any shape");
  std::vector<std::string> sizes;
  sizes.reserve(spec.shape.size());
  for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
    sizes.push_back(spec.shape[axis] < 0 ? printable(spec.size_names[axis])
                                         : std::to_string(spec.shape[axis]));
  }
  return name_of(spec.dtype) + (" [" + join(sizes, ", ") + "]");
}

void print_line(std::string_view line) { std::puts(printable(line).c_str()); }

void print_table(const std::vector<std::vector<std::string>>& rows) {
  constexpr size_t kWidestColumn = 48;  // One long name should not push every row aside.
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::clamp(count_characters(printable(row[i])), widths[i], kWidestColumn);
    }
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      line += "  " + cell;
      line.append(widths[i] - std::min(widths[i], count_characters(cell)), ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    print_line(line);
  }
}

void print_report(const Report& report) {
  std::string table = printable_lines(report.table);
  if (table.ends_with('\n')) table.pop_back();
  std::printf("\n%s\n", table.c_str());
}

}  // namespace twite::cli

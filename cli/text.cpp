#include "text.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <utility>

#include "system.h"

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

bool is_blank(char32_t code) {
  return code == ' ' || (code >= '\t' && code <= '\r') || code == 0 || code == 0xA0 ||
         (code >= 0x2000 && code <= 0x200B) || code == 0x202F || code == 0x3000 || code == 0xFEFF;
}

// Joins a combining accent to the letter at the end of `text`, if it is a common pair.
bool put_accent(char32_t code, std::string& text) {
  struct Accent {
    char32_t code;
    std::string_view letters;
    std::u32string_view joined;
  };
  static constexpr Accent kAccents[] = {
      {0x300, "AEIOUaeiou", U"ÀÈÌÒÙàèìòù"},
      {0x301, "ACEINOSUYZaceinosuyz", U"ÁĆÉÍŃÓŚÚÝŹáćéíńóśúýź"},
      {0x302, "AEIOUaeiou", U"ÂÊÎÔÛâêîôû"},
      {0x303, "ANOano", U"ÃÑÕãñõ"},
      {0x308, "AEIOUaeiouy", U"ÄËÏÖÜäëïöüÿ"},
      {0x30A, "AUau", U"ÅŮåů"},
      {0x30C, "CDENRSTZcdenrstz", U"ČĎĚŇŘŠŤŽčďěňřšťž"},
      {0x327, "CScs", U"ÇŞçş"},
  };
  if (code < kAccents[0].code || text.empty()) return false;
  const Accent* accent = std::ranges::find(kAccents, code, &Accent::code);
  if (accent == std::end(kAccents)) return false;
  const size_t letter = accent->letters.find(text.back());
  if (letter == std::string_view::npos) return false;
  text.pop_back();
  append_utf8(accent->joined[letter], text);
  return true;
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

std::string shorten(const std::string& text) {
  size_t end = 100;
  if (text.size() <= end) return text;
  while (end > 0 && is_continuation(text[end])) --end;
  return text.substr(0, end) + "...";
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

std::string abridge(std::vector<std::string> parts) {
  constexpr ptrdiff_t kShown = 10;
  if (std::ssize(parts) > kShown + 2) {
    parts[kShown] = format("%zu more", parts.size() - kShown - 1);
    parts.erase(parts.begin() + kShown + 1, parts.end() - 1);
  }
  return join(parts, ", ");
}

std::string count_of(size_t count, const char* noun) {
  return format("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

void append_utf8(char32_t code, std::string& text) {
  constexpr char32_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(kLeads[more] | code >> 6 * more);
  while (more-- > 0) text += static_cast<char>(0x80 | (code >> 6 * more & 0x3F));
}

std::string clean_name(std::string_view text) {
  std::string name;
  bool gap = false;
  while (!text.empty()) {
    const Character next = first_character(text);
    const size_t bytes = std::max<size_t>(next.bytes, 1);
    if (next.bytes > 0 && is_blank(next.code)) {
      gap = !name.empty();
    } else if (gap || !put_accent(next.code, name)) {
      if (std::exchange(gap, false)) name += ' ';
      name += text.substr(0, bytes);
    }
    text.remove_prefix(bytes);
  }
  return name;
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

std::string describe(const std::vector<int64_t>& shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return '[' + join(sizes, ", ") + ']';
}

std::string describe(DType dtype, ShapeRef shape) {
  return name_of(dtype) + (' ' + describe(shape.to_vector()));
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

std::string describe(const Quantization& how) {
  if (how.scales.size() > 1)
    return format("%zu scales along axis %zu", how.scales.size(), how.axis);
  return format("scale %g, zero point %d", double{how.scales[0]}, how.zero_points[0]);
}

std::string describe_bytes(double bytes) {
  return bytes < 1e6 ? format("%.1f kB", bytes / 1e3) : format("%.1f MB", bytes / 1e6);
}

void print_line(std::string_view line) { print(printable(line) + '\n'); }

void print_table(const Rows& rows) {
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

void print_section(const std::string& title, const Rows& rows) {
  if (rows.empty()) return;
  print_line("");
  print_line(title);
  print_table(rows);
}

void print_report(const Report& report) {
  std::string table = printable_lines(report.table);
  if (table.ends_with('\n')) table.pop_back();
  print('\n' + table + '\n');
}

}  // namespace twite::cli

#include "base/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>

#include "base/utf8.h"

namespace twite {
namespace {

// Room for any sensible path, and little enough that a message stays readable.
constexpr size_t kLongestText = 400;

struct Letter {
  uint32_t code = 0;
  size_t bytes = 0;  // 0 where the text does not start with valid UTF-8.
};

Letter first_letter(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xC0 || lead >= 0xF8) return {};
  const size_t bytes = size_t{2} + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (text.size() < bytes) return {};
  uint32_t code = lead & (0x7FU >> bytes);
  for (size_t i = 1; i < bytes; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if ((next & 0xC0U) != 0x80) return {};
    code = (code << 6) | (next & 0x3FU);
  }
  constexpr std::array<uint32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kLeast[bytes] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return {};
  return {code, bytes};
}

// The control characters, and those that break a line or reverse the text after them.
bool is_control(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

void append(std::string& out, std::string_view text) { out += text; }
void append(std::string& out, char letter) { out += letter; }
void append_signed(std::string& out, int64_t number) { out += std::to_string(number); }
void append_unsigned(std::string& out, uint64_t number) { out += std::to_string(number); }

void append(std::string& out, double number) {
  if (!std::isfinite(number)) {
    if (number < 0) out += '-';
    out += std::isnan(number) ? "nan" : "inf";
    return;
  }
  std::array<char, 40> digits{};
  if (std::snprintf(digits.data(), digits.size(), "%.7g", number) < 0) return;
  // The app's locale chooses the decimal mark, which may be several bytes long.
  bool marked = false;
  for (const char letter : std::string_view(digits.data())) {
    if ((letter >= '0' && letter <= '9') || letter == '-' || letter == '+' || letter == 'e') {
      out += letter;
    } else if (!marked) {
      out += '.';
      marked = true;
    }
  }
}

void TextPart::write_letters(std::string& out, const void* letters) {
  out += static_cast<const char*>(letters);
}

std::string TextPart::joined(std::initializer_list<TextPart> parts) {
  std::string out;
  for (const TextPart& part : parts) part.write_(out, part.value_);
  return out;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const size_t bytes = first_letter(text).bytes;
    if (bytes == 0) return false;
    text.remove_prefix(bytes);
  }
  return true;
}

std::string printable(std::string_view text) {
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
  if (text.size() <= kLongestText && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string out;
  while (!text.empty() && out.size() < kLongestText) {
    const Letter letter = first_letter(text);
    if (letter.bytes != 0 && !is_control(letter.code)) {
      out += text.substr(0, letter.bytes);
      text.remove_prefix(letter.bytes);
      continue;
    }
    constexpr std::string_view kHex = "0123456789abcdef";
    const auto byte = static_cast<uint8_t>(text[0]);
    out += {'\\', 'x', kHex[byte >> 4], kHex[byte & 15U]};
    text.remove_prefix(1);
  }
  if (!text.empty()) out += "...";
  return out;
}

std::string quote(std::string_view text) { return str('"', printable(text), '"'); }

}  // namespace twite

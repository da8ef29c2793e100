// Building messages without iostreams or locales.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace twite {

// Another type becomes printable by declaring its own `append` in this namespace.
void append(std::string& out, std::string_view text);
void append(std::string& out, char letter);
void append_signed(std::string& out, int64_t number);
void append_unsigned(std::string& out, uint64_t number);
// Up to seven significant digits, always with a full stop as the decimal mark.
void append(std::string& out, double number);

template <std::integral T>
void append(std::string& out, T number) {
  if constexpr (std::is_signed_v<T>) {
    append_signed(out, number);
  } else {
    append_unsigned(out, number);
  }
}

// Refers to anything printable. The library has over a thousand messages, and through this they
// share one body, in place of one each with its own unwinding.
class TextPart {
 public:
  template <class T>
  explicit TextPart(const T& value)
      : value_(&value), write_([](std::string& out, const void* erased) {
          append(out, *static_cast<const T*>(erased));
        }) {}
  explicit TextPart(const char* text) : value_(text), write_(write_letters) {}

  static std::string joined(std::initializer_list<TextPart> parts);

 private:
  static void write_letters(std::string& out, const void* letters);

  const void* value_;
  void (*write_)(std::string&, const void*);
};

// The parts, one after another.
template <class... Parts>
[[gnu::noinline]] std::string str(const Parts&... parts) {
  return TextPart::joined({TextPart(parts)...});
}

template <class Items>
std::string join(const Items& items, std::string_view separator) {
  std::string out;
  bool first = true;
  for (const auto& item : items) {
    if (!first) out += separator;
    append(out, item);
    first = false;
  }
  return out;
}

// "[1, 3, 224]"
template <class Items>
std::string list(const Items& items) {
  return str('[', join(items, ", "), ']');
}

// Text from a file or a caller, made safe to show: control characters and bytes that are not UTF-8
// become escapes, and a very long text is cut.
std::string printable(std::string_view text);

// The same, in double quotes.
std::string quote(std::string_view text);

}  // namespace twite

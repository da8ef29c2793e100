#include "formats/json.h"

#include <limits>

#include "base/error.h"
#include "base/limits.h"
#include "formats/numerals.h"

namespace twite {

class Json::Parser {
 public:
  Parser(std::string_view text, const Cancellation& cancellation)
      : text_(text), cancellation_(cancellation) {}

  Json whole() {
    structure_.add(text_.size());  // For the texts that are copied out of it.
    Json json = value(0);
    skip_space();
    if (at_ != text_.size()) reject();
    return json;
  }

 private:
  static constexpr int kMaxDepth = 256;

  [[noreturn]] void reject() const {
    fail(Code::kInvalidModel, "its JSON is damaged at byte ", at_);
  }

  void skip_space() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }

  bool take(std::string_view word) {
    skip_space();
    const bool found = text_.substr(at_).starts_with(word);
    if (found) at_ += word.size();
    return found;
  }

  char next() {
    if (at_ == text_.size()) reject();
    return text_[at_++];
  }

  Json value(int depth) {
    if (depth > kMaxDepth) {
      fail(Code::kLimitExceeded, "its JSON is nested more than ", kMaxDepth, " deep");
    }
    structure_.add(sizeof(Json));
    if (++values_ % 4096 == 0) cancellation_.poll();
    Json json;
    if (take("\"")) {
      json.kind_ = Kind::kText;
      json.text_ = rest_of_text();
    } else if (take("{")) {
      json.kind_ = Kind::kObject;
      read_children(json, "}", depth);
    } else if (take("[")) {
      json.kind_ = Kind::kList;
      read_children(json, "]", depth);
    } else if (!take("null")) {
      const size_t end = std::min(text_.find_first_of(",]} \t\r\n", at_), text_.size());
      json.text_ = text_.substr(at_, end - at_);
      json.kind_ = json.text_ == "true" || json.text_ == "false" ? Kind::kBool : Kind::kNumber;
      if (json.is(Kind::kNumber) && !parse_integer(json.text_) && !parse_real(json.text_)) reject();
      at_ = end;
    }
    return json;
  }

  void read_children(Json& parent, std::string_view closer, int depth) {
    if (take(closer)) return;
    do {
      std::string key;
      if (parent.is(Kind::kObject)) {
        if (!take("\"")) reject();
        key = rest_of_text();
        if (!take(":")) reject();
      }
      parent.children_.push_back(value(depth + 1));
      parent.children_.back().key_ = std::move(key);
    } while (take(","));
    if (!take(closer)) reject();
  }

  std::string rest_of_text() {
    std::string text;
    for (char letter = next(); letter != '"'; letter = next()) {
      if (letter != '\\') {
        text += letter;
      } else if (letter = next(); letter == 'u') {
        append_utf8(text, code_point());
      } else {
        const size_t known = std::string_view("\"\\/bfnrt").find(letter);
        if (known == std::string_view::npos) reject();
        text += "\"\\/\b\f\n\r\t"[known];
      }
    }
    return text;
  }

  uint32_t four_hex_digits() {
    uint32_t unit = 0;
    for (int i = 0; i < 4; ++i) {
      const size_t digit = std::string_view("0123456789abcdefABCDEF").find(next());
      if (digit == std::string_view::npos) reject();
      unit = unit * 16 + static_cast<uint32_t>(digit < 16 ? digit : digit - 6);
    }
    return unit;
  }

  uint32_t code_point() {
    const uint32_t high = four_hex_digits();
    if (high >> 10 != 0x36 || !text_.substr(at_).starts_with("\\u")) return high;
    at_ += 2;
    const uint32_t low = four_hex_digits();
    if (low >> 10 != 0x37) reject();
    return 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF));
  }

  static void append_utf8(std::string& text, uint32_t point) {
    constexpr uint32_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = 0;
    for (const uint32_t limit : {0x80U, 0x800U, 0x10000U}) more += point >= limit ? 1 : 0;
    text += static_cast<char>(kLeads[more] | point >> (6 * more));
    while (more-- > 0) text += static_cast<char>(0x80 | (point >> (6 * more) & 0x3F));
  }

  std::string_view text_;
  Cancellation cancellation_;
  size_t at_ = 0;
  Tally structure_{LimitKind::kStructureSize};
  uint64_t values_ = 0;
};

Json Json::parse(std::string_view text, const Cancellation& cancellation) {
  return Parser(text, cancellation).whole();
}

void Json::require(Kind kind, const char* what) const {
  if (kind_ == kind) return;
  fail(Code::kInvalidModel, key_.empty() ? "a value" : quote(key_), " in its JSON is not ", what);
}

bool Json::flag() const {
  require(Kind::kBool, "true or false");
  return text_ == "true";
}

int64_t Json::integer() const {
  require(Kind::kNumber, "a number");
  const auto value = parse_integer(text_);
  if (!value) fail(Code::kInvalidModel, printable(text_), " in its JSON is not a 64-bit integer");
  return *value;
}

double Json::real() const {
  using Limits = std::numeric_limits<double>;
  if (text_ == "Infinity") return Limits::infinity();
  if (text_ == "-Infinity") return -Limits::infinity();
  if (text_ == "NaN") return Limits::quiet_NaN();
  require(Kind::kNumber, "a number");
  return parse_real(text_).value_or(0);
}

const std::string& Json::text() const {
  require(Kind::kText, "a text");
  return text_;
}

const std::vector<Json>& Json::items() const {
  require(Kind::kList, "a list");
  return children_;
}

const std::vector<Json>& Json::members() const {
  require(Kind::kObject, "an object");
  return children_;
}

const Json* Json::find(std::string_view key) const {
  for (const Json& member : members()) {
    if (member.key_ == key) return member.is(Kind::kNull) ? nullptr : &member;
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view key) const {
  const Json* member = find(key);
  if (member == nullptr) fail(Code::kInvalidModel, "its JSON lacks ", quote(key));
  return *member;
}

const Json& Json::only_member() const {
  if (members().size() != 1) fail(Code::kInvalidModel, "a choice in its JSON has no single value");
  return children_[0];
}

}  // namespace twite

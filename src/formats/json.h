// A checked reader of JSON. Whatever is malformed, missing or of another kind is kInvalidModel.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/cancel.h"

namespace twite {

class Json {
 public:
  enum class Kind : uint8_t { kNull, kBool, kNumber, kText, kList, kObject };

  static Json parse(std::string_view text, const Cancellation& cancellation = {});

  bool is(Kind kind) const { return kind_ == kind; }
  bool flag() const;
  int64_t integer() const;
  double real() const;  // The texts "Infinity", "-Infinity" and "NaN" count too.
  const std::string& text() const;
  const std::vector<Json>& items() const;
  const std::vector<Json>& members() const;        // In the file's order.
  const std::string& key() const { return key_; }  // A member's name.

  const Json* find(std::string_view key) const;  // Null also for a member that is null.
  const Json& operator[](std::string_view key) const;
  const Json& only_member() const;

 private:
  class Parser;
  void require(Kind kind, const char* what) const;

  Kind kind_ = Kind::kNull;
  std::string key_;
  std::string text_;  // A number or a bool as it is written.
  std::vector<Json> children_;
};

}  // namespace twite

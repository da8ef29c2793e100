// The one error type. It is thrown everywhere in the library, and becomes a status only in capi/.
#pragma once

#include <exception>
#include <string>
#include <utility>

#include "base/text.h"

namespace twite {

// The values are those of twite_status, which says what each one means.
enum class Code {
  kInvalidArgument = 1,
  kFile,
  kInvalidModel,
  kUnsupported,
  kInvalidInput,
  kOutOfMemory,
  kLimitExceeded,
  kCancelled,
  kTimedOut,
  kInternal,
  kNotFinite,
  kInvalidCheckpoint,
};

// Not named Error, which is the public C++ header's name for the same thing.
class Failure : public std::exception {
 public:
  Failure(Code code, std::string message) : code_(code), message_(std::move(message)) {}

  Code code() const { return code_; }
  const char* what() const noexcept override { return message_.c_str(); }

  // Says where it happened: the message becomes "context: message".
  void add_context(std::string_view context);

 private:
  Code code_;
  std::string message_;
};

[[noreturn]] void throw_failure(Code code, std::initializer_list<TextPart> message);

// Messages start in lower case and have no full stop, so that contexts can be put before them.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Code code, const Parts&... parts) {
  throw_failure(code, {TextPart(parts)...});
}

// Runs `body`. If it fails, `describe()` gives the context.
template <class Describe, class Body>
decltype(auto) in_context(const Describe& describe, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (Failure& failure) {
    failure.add_context(describe());
    throw;
  }
}

}  // namespace twite

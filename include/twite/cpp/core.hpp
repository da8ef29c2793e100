// Errors, the library as a whole, and cancelling. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_CORE_HPP
#define TWITE_CPP_CORE_HPP

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "../c/core.h"

namespace twite {
// Keeps these symbols apart from the library's own when it is linked statically.
inline namespace v1 {

// ---- Errors ------------------------------------------------------------------------------------

enum class Status : twite_status {
  kInvalidArgument = TWITE_ERROR_INVALID_ARGUMENT,
  kFile = TWITE_ERROR_FILE,
  kInvalidModel = TWITE_ERROR_INVALID_MODEL,
  kUnsupported = TWITE_ERROR_UNSUPPORTED,
  kInvalidInput = TWITE_ERROR_INVALID_INPUT,
  kOutOfMemory = TWITE_ERROR_OUT_OF_MEMORY,
  kLimitExceeded = TWITE_ERROR_LIMIT_EXCEEDED,
  kCancelled = TWITE_ERROR_CANCELLED,
  kTimedOut = TWITE_ERROR_TIMED_OUT,
  kInternal = TWITE_ERROR_INTERNAL,
  kNotFinite = TWITE_ERROR_NOT_FINITE,
  kInvalidCheckpoint = TWITE_ERROR_INVALID_CHECKPOINT,
};

class Error : public std::runtime_error {
 public:
  Error(Status code, const std::string& message) : std::runtime_error(message), code_(code) {}
  Status code() const noexcept { return code_; }

 private:
  Status code_;
};

// A status as a word, such as "invalid_input".
inline const char* name_of(Status code) {
  return twite_status_name(static_cast<twite_status>(code));
}

namespace detail {

inline void check(twite_status status) {
  if (status != TWITE_OK) throw Error(static_cast<Status>(status), twite_last_error());
}

// C would stop at a NUL, and so open another file or bind another input than the one that was
// named.
inline const char* c_string(const std::string& text) {
  if (text.find('\0') != std::string::npos) {
    throw Error(Status::kInvalidArgument, "a name or a path must not contain a NUL character");
  }
  return text.c_str();
}

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

template <typename T>
Owned<T> create(twite_status (*make)(T**), void (*destroy)(T*)) {
  T* handle = nullptr;
  check(make(&handle));
  return Owned<T>(handle, destroy);
}

}  // namespace detail

// ---- The library -------------------------------------------------------------------------------

inline std::string version() { return twite_version(); }

// The instruction set that the cpu backend uses here, such as "avx2". See twite_get_isa.
inline std::string isa() {
  const char* name = nullptr;
  detail::check(twite_get_isa(&name));
  return name;
}

// ---- Cancelling ---------------------------------------------------------------------------------

// Stops the loads and runs that were given it. Safe to use from any thread.
class CancelToken {
 public:
  void cancel() { detail::check(twite_cancel_token_cancel(handle())); }
  void set_timeout(double seconds) {
    detail::check(twite_cancel_token_set_timeout(handle(), seconds));
  }

  twite_cancel_token* handle() const { return handle_.get(); }

 private:
  detail::Owned<twite_cancel_token> handle_ =
      detail::create(twite_cancel_token_create, twite_cancel_token_destroy);
};

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_CORE_HPP

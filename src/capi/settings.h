// What the setters of all kinds of options share.
#pragma once

#include <algorithm>

#include "capi/guard.h"
#include "capi/handles.h"

namespace twite::capi {

template <class Names>
int32_t place_of(const char* name, const Names& names, const char* kind) {
  const auto found = std::find(names.begin(), names.end(), need_text(name, "name"));
  if (found == names.end()) {
    fail(Code::kInvalidArgument, "unknown ", kind, ' ', quote(name),
         "; the choices are: ", join(names, ", "));
  }
  return static_cast<int32_t>(found - names.begin());
}

template <class Enum, class Names>
Enum checked_enum(int32_t value, const Names& names, const char* kind) {
  if (value < 0 || value >= std::ssize(names)) {
    fail(Code::kInvalidArgument, value, " is not a ", kind, "; the values are 0 to ",
         names.size() - 1, ": ", join(names, ", "));
  }
  return static_cast<Enum>(value);
}

// `zero` says what 0 stands for.
inline int checked_threads(int32_t threads, const char* zero) {
  if (threads < 0 || threads > kMaxThreads) {
    fail(Code::kInvalidArgument, "threads must be from 1 to ", kMaxThreads, ", or 0 for ", zero,
         ", but got ", threads);
  }
  return threads;
}

template <class Options>
twite_status set_token(Options* options, const twite_cancel_token* token) {
  return guard([&] { need(options, "options").token = token == nullptr ? nullptr : token->token; });
}

}  // namespace twite::capi

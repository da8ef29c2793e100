// Failures that say nothing about what was being tried.
#pragma once

#include "base/error.h"

namespace twite {

// Whether memory, a file or the caller stopped the work, so that another try might succeed. Code
// that takes a failure for an answer, such as "this is no model", must throw these on.
inline bool is_mishap(const Failure& failure) {
  const Code code = failure.code();
  return code == Code::kOutOfMemory || code == Code::kFile || code == Code::kCancelled ||
         code == Code::kTimedOut;
}

}  // namespace twite

#include "base/cancel.h"

#include <chrono>

#include "base/error.h"

namespace twite {

int64_t now_ns() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
}

bool Cancellation::requested() const {
  const auto stops = [](const CancelToken* token) {
    return token != nullptr && (token->cancelled() || token->expired());
  };
  return stops(owner) || stops(caller);
}

void Cancellation::poll() const {
  if (!requested()) return;
  if (owner != nullptr && owner->cancelled()) {
    fail(Code::kCancelled, "the call was cancelled, because its model was closed");
  }
  if (caller != nullptr && caller->cancelled()) fail(Code::kCancelled, "the call was cancelled");
  fail(Code::kTimedOut, "the call timed out");
}

}  // namespace twite

#include "interrupts.h"

#include <atomic>

#include "system.h"

namespace twite::cli {
namespace {

std::atomic<twite_cancel_token*> token_for_signals = nullptr;

}  // namespace

const CancelToken& interrupt_token() {
  // Never destroyed, since a signal may come while the process ends.
  static const CancelToken* const token = new CancelToken();
  return *token;
}

const CancelToken& catch_interrupts() {
  token_for_signals = interrupt_token().handle();
  on_interrupts([] { twite_cancel_token_cancel(token_for_signals); });
  return interrupt_token();
}

}  // namespace twite::cli

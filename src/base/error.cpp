#include "base/error.h"

#include "base/checked.h"

namespace twite {

void Failure::add_context(std::string_view context) {
  if (!context.empty()) message_ = str(context, ": ", message_);
}

void throw_failure(Code code, std::initializer_list<TextPart> message) {
  throw Failure(code, TextPart::joined(message));
}

void fail_overflow() { fail(Code::kLimitExceeded, "a size is too large for this machine"); }

}  // namespace twite

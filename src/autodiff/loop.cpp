#include "autodiff/tape.h"
#include "base/error.h"

namespace twite::autodiff {

Recorded record_loop(Context& /*context*/, const op::Loop& /*op*/,
                     std::span<const Value> /*operands*/, const Flags& /*wanted*/,
                     const Flags& /*seeded*/) {
  fail(Code::kUnsupported, "a loop has no gradient yet");
}

}  // namespace twite::autodiff

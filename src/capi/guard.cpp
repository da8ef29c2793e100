#include "capi/guard.h"

#include <array>
#include <new>
#include <stdexcept>

#include "base/thread_text.h"

namespace twite::capi {
namespace {

static_assert(static_cast<int>(Code::kInvalidArgument) == TWITE_ERROR_INVALID_ARGUMENT);
static_assert(static_cast<int>(Code::kInternal) == TWITE_ERROR_INTERNAL);

twite_status report(twite_status status, const char* message) noexcept {
  os::set_thread_text(message);
  return status;
}

}  // namespace

twite_status guard(FunctionRef<void()> body) noexcept {
  try {
    body();
    return TWITE_OK;
  } catch (const Failure& failure) {
    return report(static_cast<twite_status>(failure.code()), failure.what());
  } catch (const std::bad_alloc&) {
    return report(TWITE_ERROR_OUT_OF_MEMORY, "out of memory");
  } catch (const std::length_error&) {
    return report(TWITE_ERROR_LIMIT_EXCEEDED, "a size is too large for this machine");
  } catch (const std::exception& exception) {
    return report(TWITE_ERROR_INTERNAL, exception.what());
  } catch (...) {
    return report(TWITE_ERROR_INTERNAL, "an unexpected exception; this is a fault in Twite");
  }
}

}  // namespace twite::capi

const char* twite_last_error() { return twite::os::thread_text(); }

const char* twite_status_name(twite_status status) {
  static constexpr std::array kNames = {"ok",
                                        "invalid_argument",
                                        "file",
                                        "invalid_model",
                                        "unsupported",
                                        "invalid_input",
                                        "out_of_memory",
                                        "limit_exceeded",
                                        "cancelled",
                                        "timed_out",
                                        "internal",
                                        "not_finite",
                                        "invalid_checkpoint"};
  static_assert(kNames.size() == TWITE_ERROR_INVALID_CHECKPOINT + 1);
  return status >= 0 && status < std::ssize(kNames) ? kNames[status] : "unknown";
}

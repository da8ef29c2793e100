// The library's log. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_LOG_HPP
#define TWITE_CPP_LOG_HPP

#include "../c/log.h"
#include "core.hpp"

namespace twite {
inline namespace v1 {

enum class LogLevel : twite_log_level {
  kDebug = TWITE_LOG_DEBUG,
  kInfo = TWITE_LOG_INFO,
  kWarning = TWITE_LOG_WARNING,
  kError = TWITE_LOG_ERROR,
  kOff = TWITE_LOG_OFF,
};

// Messages go to logcat on Android, and to the standard error elsewhere, unless
// twite_set_log_callback takes them.
inline void set_log_level(LogLevel level) {
  detail::check(twite_set_log_level(static_cast<twite_log_level>(level)));
}

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_LOG_HPP

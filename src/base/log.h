// The log: a few lines for each load, and none for an ordinary run.
#pragma once

#include <array>
#include <cstdint>
#include <new>
#include <string>

#include "base/text.h"

namespace twite {

// The values are those of twite_log_level.
enum class Severity : uint8_t { kDebug, kInfo, kWarning, kError, kOff };
inline constexpr std::array kSeverityNames = {"debug", "info", "warning", "error", "off"};

using LogCallback = void (*)(int32_t level, const char* message, void* user_data);

void set_least_logged(Severity severity);
bool is_logged(Severity severity);

// Null stands for the system's log. Waits for a message that is being written.
void set_log_callback(LogCallback callback, void* user_data);

void write_log(Severity severity, const std::string& message);

// `describe()` gives the message, and runs only if that is wanted. The work that is being logged
// goes on even if there is no memory for it.
template <class Describe>
void log_line(Severity severity, const Describe& describe) {
  try {
    if (is_logged(severity)) write_log(severity, describe());
  } catch (const std::bad_alloc&) {
    return;
  }
}

}  // namespace twite

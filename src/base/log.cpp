#include "base/log.h"

#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>

#ifdef __ANDROID__
#include <dlfcn.h>
#endif

namespace twite {
namespace {

#ifdef __ANDROID__
constexpr Severity kLeastLoggedAtFirst = Severity::kInfo;

bool write_to_logcat(int32_t level, const char* message) {
  using Write = int (*)(int priority, const char* tag, const char* text);
  static void* const library = dlopen("liblog.so", RTLD_NOW);
  static void* const write = library == nullptr ? nullptr : dlsym(library, "__android_log_write");
  constexpr int kDebugPriority = 3;  // ANDROID_LOG_DEBUG. INFO, WARN and ERROR follow it.
  if (write != nullptr) reinterpret_cast<Write>(write)(kDebugPriority + level, "Twite", message);
  return write != nullptr;
}
#else
constexpr Severity kLeastLoggedAtFirst = Severity::kOff;

bool write_to_logcat(int32_t /*level*/, const char* /*message*/) { return false; }
#endif

void write_to_system_log(int32_t level, const char* message, void* /*user_data*/) {
  if (write_to_logcat(level, message)) return;
  std::fputs(str("twite ", kSeverityNames[static_cast<size_t>(level)], ": ", message, '\n').c_str(),
             stderr);
}

std::atomic<Severity> least_logged{kLeastLoggedAtFirst};

struct LogTarget {
  // A callback that calls the library, although it should not, must not wait for itself.
  std::recursive_mutex mutex;
  bool writing = false;
  LogCallback callback = write_to_system_log;
  void* user_data = nullptr;
};

// Never destroyed, since an app's threads may still load a model while the process ends.
LogTarget& log_target() {
  static auto* const target = new LogTarget;
  return *target;
}

}  // namespace

void set_least_logged(Severity severity) { least_logged = severity; }

bool is_logged(Severity severity) { return severity >= least_logged.load(); }

void set_log_callback(LogCallback callback, void* user_data) {
  LogTarget& target = log_target();
  const std::lock_guard lock(target.mutex);
  target.callback = callback == nullptr ? write_to_system_log : callback;
  target.user_data = user_data;
}

void write_log(Severity severity, const std::string& message) {
  LogTarget& target = log_target();
  const std::lock_guard lock(target.mutex);
  if (std::exchange(target.writing, true)) return;  // What the callback causes is not logged.
  try {
    target.callback(static_cast<int32_t>(severity), message.c_str(), target.user_data);
  } catch (...) {
    target.writing = false;
    throw;
  }
  target.writing = false;
}

}  // namespace twite

#include "runtime/options.h"

#include <algorithm>

#include "base/cache_files.h"
#include "base/cpu.h"

namespace twite {

int thread_count(const ModelOptions& options) {
  return options.threads > 0 ? options.threads : std::min(big_core_count(), kMaxThreads);
}

DeviceOptions device_options(const ModelOptions& options) {
  constexpr double kNever = 1e9;  // Thirty years, and far from an overflow.
  return {options.precision, options.cache_folder ? *options.cache_folder : default_cache_folder(),
          static_cast<int64_t>(std::min(options.driver_timeout, kNever) * 1e9)};
}

}  // namespace twite

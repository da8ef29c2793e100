#include "runtime/options.h"

#include <algorithm>

#include "backends/cpu/cpu.h"
#include "backends/reference/reference.h"
#include "base/cpu.h"
#include "base/error.h"
#include "runtime/availability.h"

namespace twite {

int thread_count(const ModelOptions& options) {
  return options.threads > 0 ? options.threads : std::min(big_core_count(), kMaxThreads);
}

std::optional<Absence> why_absent(BackendKind backend) {
  if (backend != BackendKind::kVulkan && backend != BackendKind::kNnapi) return std::nullopt;
  return Absence{
      str("the ", kBackendNames[static_cast<size_t>(backend)], " backend is not in this build"),
      "use the cpu backend: no version of Twite has this one yet"};
}

BackendChoice choose_backend(const ModelOptions& options) {
  // The oracle runs the graph as it was imported, so that it checks the passes too.
  if (options.backend == BackendKind::kReference) return {&reference_backend(), false};

  const bool winograd =
      std::ranges::count(options.disabled_optimizations, kWinogradOptimization) == 0;
  BackendChoice choice{&cpu_backend(default_isa(), winograd)};
  const std::optional<Absence> absence = why_absent(options.backend);
  if (!absence) return choice;
  choice.fallback = absence->reason;
  if (options.strict) {
    fail(Code::kUnsupported, choice.fallback, "; use the cpu backend, or turn strict off");
  }
  return choice;
}

}  // namespace twite

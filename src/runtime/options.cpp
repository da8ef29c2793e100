#include "runtime/options.h"

#include "backends/cpu/cpu.h"
#include "backends/reference/reference.h"
#include "base/cpu.h"
#include "base/error.h"

namespace twite {

int thread_count(const ModelOptions& options) {
  return options.threads > 0 ? options.threads : std::min(big_core_count(), kMaxThreads);
}

BackendChoice choose_backend(const ModelOptions& options) {
  // The oracle runs the graph as it was imported, so that it checks the passes too.
  if (options.backend == BackendKind::kReference) return {&reference_backend(), false};

  BackendChoice choice{&cpu_backend(default_isa())};
  if (options.backend == BackendKind::kCpu || options.backend == BackendKind::kAuto) return choice;
  choice.fallback = str("the ", kBackendNames[static_cast<size_t>(options.backend)],
                        " backend is not in this build");
  if (options.strict) {
    fail(Code::kUnsupported, choice.fallback, "; use the cpu backend, or turn strict off");
  }
  return choice;
}

}  // namespace twite

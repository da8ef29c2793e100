#if defined(__aarch64__) || defined(__arm__)

// clang-format off
#include "backends/cpu/kernels/vector_neon.h"
#include "backends/cpu/kernels/table.h"
// clang-format on

constinit const twite::cpu::Kernels twite::cpu::kNeonKernels = neon::make_table();

#endif

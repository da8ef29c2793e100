#if defined(__aarch64__) || defined(__arm__)

// clang-format off
#include "backends/cpu/kernels/vector_neon.h"
#include "backends/cpu/winograd/table.h"
// clang-format on

constinit const twite::cpu::WinogradKernels twite::cpu::kNeonWinograd = neon::make_winograd_table();

#endif

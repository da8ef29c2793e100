#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx2.h"
#include "backends/cpu/winograd/table.h"
// clang-format on

constinit const twite::cpu::WinogradKernels twite::cpu::kAvx2Winograd = avx2::make_winograd_table();

#endif

#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx512.h"
#include "backends/cpu/winograd/table.h"
// clang-format on

constinit const twite::cpu::WinogradKernels twite::cpu::kAvx512Winograd =
    avx512::make_winograd_table();

#endif

#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx2.h"
#include "backends/cpu/kernels/table.h"
// clang-format on

constinit const twite::cpu::Kernels twite::cpu::kAvx2Kernels = avx2::make_table();

#endif

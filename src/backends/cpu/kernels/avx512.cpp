#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx512.h"
#include "backends/cpu/kernels/table.h"
// clang-format on

constinit const twite::cpu::Kernels twite::cpu::kAvx512Kernels = avx512::make_table();

#endif

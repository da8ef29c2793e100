#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_sse2.h"
#include "backends/cpu/kernels/table.h"
// clang-format on

constinit const twite::cpu::Kernels twite::cpu::kSse2Kernels = sse2::make_table();

#endif

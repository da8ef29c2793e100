#if !defined(__x86_64__) && !defined(__aarch64__) && !defined(__arm__)

// clang-format off
#include "backends/cpu/kernels/vector_scalar.h"
#include "backends/cpu/winograd/table.h"
// clang-format on

constinit const twite::cpu::WinogradKernels twite::cpu::kScalarWinograd =
    scalar::make_winograd_table();

#endif

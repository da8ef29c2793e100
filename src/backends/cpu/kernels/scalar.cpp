#if !defined(__x86_64__) && !defined(__aarch64__) && !defined(__arm__)

// clang-format off
#include "backends/cpu/kernels/vector_scalar.h"
#include "backends/cpu/kernels/table.h"
// clang-format on

constinit const twite::cpu::Kernels twite::cpu::kScalarKernels = scalar::make_table();

#endif

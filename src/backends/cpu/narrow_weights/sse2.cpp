#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_sse2.h"
#include "backends/cpu/narrow_weights/in_floats.h"
// clang-format on

namespace twite::cpu {

using sse2::narrow::InFloats;
constinit const NarrowKernels kSse2NarrowKernels = sse2::narrow::kTable<InFloats<4>, InFloats<8>>;

}  // namespace twite::cpu

#endif

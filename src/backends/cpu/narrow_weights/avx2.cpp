#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx2.h"
#include "backends/cpu/narrow_weights/bytes_x86.h"
#include "backends/cpu/narrow_weights/in_floats.h"
// clang-format on

namespace twite::cpu {

using namespace avx2::narrow;
constinit const NarrowKernels kAvx2NarrowKernels = kTable<InDigits<Pairs, 4>, InFloats<8>>;

}  // namespace twite::cpu

#endif

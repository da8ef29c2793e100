#if !defined(__x86_64__) && !defined(__aarch64__) && !defined(__arm__)

// clang-format off
#include "backends/cpu/kernels/vector_scalar.h"
#include "backends/cpu/narrow_weights/in_floats.h"
// clang-format on

namespace twite::cpu {

using scalar::narrow::InFloats;
constinit const NarrowKernels kScalarNarrowKernels =
    scalar::narrow::kTable<InFloats<4>, InFloats<8>>;

}  // namespace twite::cpu

#endif

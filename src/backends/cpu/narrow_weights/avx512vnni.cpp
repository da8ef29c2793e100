#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx512.h"
#include "backends/cpu/narrow_weights/bytes_x86.h"
// clang-format on

namespace twite::cpu {

using namespace avx512::narrow;
constinit const NarrowRowKernel kAvx512VnniNarrowRows[] = {kRow<InDigits<Quads, 4>>,
                                                           kRow<InDigits<Quads, 8>>};

}  // namespace twite::cpu

#endif

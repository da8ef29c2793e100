#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx2.h"
#include "backends/cpu/narrow_weights/bytes_x86.h"
// clang-format on

namespace twite::cpu {

using namespace avx2::narrow;
constinit const NarrowRowKernel kAvxVnniNarrowRows[] = {kRow<InDigits<Quads, 4>>,
                                                        kRow<InDigits<Quads, 8>>};

}  // namespace twite::cpu

#endif

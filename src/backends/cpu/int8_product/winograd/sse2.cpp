#if defined(__x86_64__)

#define TWITE_TIER sse2
#define TWITE_LANES 4
#include "backends/cpu/int8_product/winograd/products.h"

constinit const twite::cpu::int8_product::PatchKernels twite::cpu::int8_product::kSse2Patches =
    sse2::make_patch_kernels<2>();

#endif

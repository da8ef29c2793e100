#if defined(__x86_64__)

#define TWITE_TIER avx512
#define TWITE_LANES 16
#include "backends/cpu/int8_product/winograd/products.h"

constinit const twite::cpu::int8_product::PatchKernels twite::cpu::int8_product::kAvx512Patches =
    avx512::make_patch_kernels<2>();

#endif

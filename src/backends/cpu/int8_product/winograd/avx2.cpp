#if defined(__x86_64__)

#define TWITE_TIER avx2
#define TWITE_LANES 8
#include "backends/cpu/int8_product/winograd/products.h"

constinit const twite::cpu::int8_product::PatchKernels twite::cpu::int8_product::kAvx2Patches =
    avx2::make_patch_kernels<2>();
constinit const twite::cpu::int8_product::PatchKernels twite::cpu::int8_product::kAvx2FoursPatches =
    avx2::make_patch_kernels<4>();

#endif

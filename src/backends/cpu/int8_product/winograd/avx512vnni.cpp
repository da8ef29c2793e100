#if defined(__x86_64__)

#define TWITE_TIER avx512vnni
#define TWITE_LANES 16
#define TWITE_VNNI
#include "backends/cpu/int8_product/winograd/products.h"

constinit const twite::cpu::int8_product::PatchKernels
    twite::cpu::int8_product::kAvx512VnniPatches = avx512vnni::make_patch_kernels<4>();

#endif

#if defined(__x86_64__)

#define TWITE_TIER avxvnni
#define TWITE_LANES 8
#define TWITE_VNNI
#include "backends/cpu/int8_product/winograd/products.h"

constinit const twite::cpu::int8_product::PatchKernels twite::cpu::int8_product::kAvxVnniPatches =
    avxvnni::make_patch_kernels<4>();

#endif

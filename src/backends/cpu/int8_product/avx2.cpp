#if defined(__x86_64__)

#define TWITE_TIER avx2
#define TWITE_LANES 8
// clang-format off
#include "backends/cpu/int8_product/pairs_x86.h"
#include "backends/cpu/int8_product/make_table.h"
// clang-format on

constinit const twite::cpu::int8_product::Table twite::cpu::int8_product::kAvx2Table =
    avx2::make_table("avx2");

#endif

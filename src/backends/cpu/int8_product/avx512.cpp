#if defined(__x86_64__)

#define TWITE_TIER avx512
#define TWITE_LANES 16
// clang-format off
#include "backends/cpu/int8_product/pairs_x86.h"
#include "backends/cpu/int8_product/make_table.h"
// clang-format on

constinit const twite::cpu::int8_product::Table twite::cpu::int8_product::kAvx512Table =
    avx512::make_table("avx512");

#endif

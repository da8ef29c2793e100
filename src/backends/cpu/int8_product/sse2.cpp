#if defined(__x86_64__)

#define TWITE_TIER sse2
#define TWITE_LANES 4
// clang-format off
#include "backends/cpu/int8_product/pairs_x86.h"
#include "backends/cpu/int8_product/make_table.h"
// clang-format on

constinit const twite::cpu::int8_product::Table twite::cpu::int8_product::kSse2Table =
    sse2::make_table("sse2");

#endif

#if defined(__x86_64__)

#define TWITE_TIER avx512vnni
#define TWITE_LANES 16
// clang-format off
#include "backends/cpu/int8_product/dots_x86.h"
#include "backends/cpu/int8_product/make_table.h"
// clang-format on

constinit const twite::cpu::int8_product::Table twite::cpu::int8_product::kAvx512VnniTable =
    avx512vnni::make_table("avx512vnni");

#endif

#if defined(__x86_64__)

#define TWITE_TIER avxvnni
#define TWITE_LANES 8
// clang-format off
#include "backends/cpu/int8_product/dots_x86.h"
#include "backends/cpu/int8_product/make_table.h"
// clang-format on

constinit const twite::cpu::int8_product::Table twite::cpu::int8_product::kAvxVnniTable =
    avxvnni::make_table("avxvnni");

#endif

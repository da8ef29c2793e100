#if defined(__x86_64__)

#define TWITE_TIER avx2_seven_bits
#define TWITE_LANES 8
// clang-format off
#include "backends/cpu/int8_product/seven_bits/doubled.h"
#include "backends/cpu/int8_product/make_table.h"
// clang-format on

namespace twite::cpu::int8_product {

constinit const Table kSevenBitsTable = [] {
  using namespace avx2_seven_bits;
  Table table = make_table("avx2 7-bit");
  table.takes = has_seven_bits;
  table.center = center;
  table.centered[0] = {Direct::kRows[0], multiply_tiles<Centered, Direct::kRows[0], 1>};
  table.centered[1] = {Direct::kRows[1], multiply_tiles<Centered, Direct::kRows[1], 2>};
  table.find_overflows = find_overflows;
  table.mend = mend;
  table.doubled[0] = {Direct::kRows[0], multiply_tiles<Doubled, Direct::kRows[0], 1>};
  table.doubled[1] = {Direct::kRows[1], multiply_tiles<Doubled, Direct::kRows[1], 2>};
  return table;
}();

}  // namespace twite::cpu::int8_product

#endif

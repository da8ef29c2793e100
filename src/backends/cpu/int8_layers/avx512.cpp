#if defined(__x86_64__)

#define TWITE_INT8_TIER int8_avx512
#define TWITE_INT8_BYTES 64
// clang-format off
#include "backends/cpu/int8_vector/x86.h"
#include "backends/cpu/int8_layers/table.h"
// clang-format on

constinit const twite::cpu::Int8LayerKernels twite::cpu::kAvx512Int8Layers =
    int8_avx512::make_layer_table("avx512");

#endif

#if defined(__x86_64__)

#define TWITE_INT8_TIER int8_avx2
#define TWITE_INT8_BYTES 32
// clang-format off
#include "backends/cpu/int8_vector/x86.h"
#include "backends/cpu/int8_layers/table.h"
// clang-format on

constinit const twite::cpu::Int8LayerKernels twite::cpu::kAvx2Int8Layers =
    int8_avx2::make_layer_table("avx2");

#endif

#if defined(__x86_64__)

#define TWITE_INT8_TIER int8_sse2
#define TWITE_INT8_BYTES 16
// clang-format off
#include "backends/cpu/int8_vector/x86.h"
#include "backends/cpu/int8_layers/table.h"
// clang-format on

constinit const twite::cpu::Int8LayerKernels twite::cpu::kSse2Int8Layers =
    int8_sse2::make_layer_table("sse2");

#endif

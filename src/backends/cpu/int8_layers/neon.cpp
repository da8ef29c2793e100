#if defined(__aarch64__) || defined(__arm__)

#define TWITE_INT8_TIER int8_neon
#define TWITE_INT8_BYTES 16
// clang-format off
#include "backends/cpu/int8_vector/neon.h"
#include "backends/cpu/int8_layers/table.h"
// clang-format on

constinit const twite::cpu::Int8LayerKernels twite::cpu::kNeonInt8Layers =
    int8_neon::make_layer_table("neon");

#endif

#if !defined(__x86_64__) && !defined(__aarch64__) && !defined(__arm__)

#define TWITE_INT8_TIER int8_scalar
#define TWITE_INT8_BYTES 16
// clang-format off
#include "backends/cpu/int8_vector/portable.h"
#include "backends/cpu/int8_layers/table.h"
// clang-format on

constinit const twite::cpu::Int8LayerKernels twite::cpu::kScalarInt8Layers =
    int8_scalar::make_layer_table("scalar");

#endif

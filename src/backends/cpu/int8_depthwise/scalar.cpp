#if !defined(__x86_64__) && !defined(__aarch64__) && !defined(__arm__)

#define TWITE_INT8_TIER int8_scalar
#define TWITE_INT8_BYTES 16
// clang-format off
#include "backends/cpu/int8_vector/portable.h"
#include "backends/cpu/int8_depthwise/singles.h"
// clang-format on

constinit const twite::cpu::DepthwiseForm twite::cpu::kScalarDepthwise =
    int8_scalar::make_form<int8_scalar::Singles>("scalar");

#endif

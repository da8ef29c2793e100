#if defined(__aarch64__) || defined(__arm__)

#define TWITE_INT8_TIER int8_neon
#define TWITE_INT8_BYTES 16
// clang-format off
#include "backends/cpu/int8_vector/neon.h"
#include "backends/cpu/int8_depthwise/singles.h"
// clang-format on

constinit const twite::cpu::DepthwiseForm twite::cpu::kNeonDepthwise =
    int8_neon::make_form<int8_neon::Singles>("neon");

#endif

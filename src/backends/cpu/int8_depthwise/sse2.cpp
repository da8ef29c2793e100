#if defined(__x86_64__)

#define TWITE_INT8_TIER int8_sse2
#define TWITE_INT8_BYTES 16
#include "backends/cpu/int8_depthwise/pairs.h"

constinit const twite::cpu::DepthwiseForm twite::cpu::kSse2Depthwise =
    int8_sse2::make_form<int8_sse2::Pairs>("sse2");

#endif

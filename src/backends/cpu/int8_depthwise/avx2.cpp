#if defined(__x86_64__)

#define TWITE_INT8_TIER int8_avx2
#define TWITE_INT8_BYTES 32
#include "backends/cpu/int8_depthwise/pairs.h"

constinit const twite::cpu::DepthwiseForm twite::cpu::kAvx2Depthwise =
    int8_avx2::make_form<int8_avx2::Pairs>("avx2");

#endif

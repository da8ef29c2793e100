#if defined(__x86_64__)

#define TWITE_INT8_TIER int8_avx512
#define TWITE_INT8_BYTES 64
#include "backends/cpu/int8_depthwise/pairs.h"

constinit const twite::cpu::DepthwiseForm twite::cpu::kAvx512Depthwise =
    int8_avx512::make_form<int8_avx512::Pairs>("avx512");

#endif

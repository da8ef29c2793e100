#if defined(__x86_64__)

#define TWITE_INT8_TIER int8_avx512vnni
#define TWITE_INT8_BYTES 64
#define TWITE_INT8_VNNI
#include "backends/cpu/int8_depthwise/pairs.h"

constinit const twite::cpu::DepthwiseForm twite::cpu::kAvx512VnniDepthwise =
    int8_avx512vnni::make_form<int8_avx512vnni::Pairs>("avx512vnni");

#endif

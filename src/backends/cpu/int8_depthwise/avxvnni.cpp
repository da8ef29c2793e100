#if defined(__x86_64__)

#define TWITE_INT8_TIER int8_avxvnni
#define TWITE_INT8_BYTES 32
#define TWITE_INT8_VNNI
#include "backends/cpu/int8_depthwise/pairs.h"

constinit const twite::cpu::DepthwiseForm twite::cpu::kAvxVnniDepthwise =
    int8_avxvnni::make_form<int8_avxvnni::Pairs>("avxvnni");

#endif

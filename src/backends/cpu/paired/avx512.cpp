#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx512.h"
#include "backends/cpu/paired/threes.h"
#include "backends/cpu/paired/balance.h"
#include "backends/cpu/paired/pixels.h"
// clang-format on

constinit const twite::cpu::PairedKernels twite::cpu::kAvx512Paired = {
    avx512::kPairedTile,
    avx512::balance,
    avx512::prepare,
    {avx512::multiply<1>, avx512::multiply<2>}};

#endif

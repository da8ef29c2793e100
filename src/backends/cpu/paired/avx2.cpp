#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx2.h"
#include "backends/cpu/paired/halves.h"
#include "backends/cpu/paired/balance.h"
#include "backends/cpu/paired/pixels.h"
// clang-format on

constinit const twite::cpu::PairedKernels twite::cpu::kAvx2Paired = {
    avx2::kPairedTile, avx2::balance, avx2::prepare, {avx2::multiply<1>, avx2::multiply<2>}};

#endif

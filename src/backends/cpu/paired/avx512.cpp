#if defined(__x86_64__)

// clang-format off
#include "backends/cpu/kernels/vector_avx512.h"
#include "backends/cpu/paired/balance.h"
#include "backends/cpu/paired/multiply.h"
#include "backends/cpu/paired/pixels.h"
// clang-format on

static_assert(twite::cpu::kPairedLanes == twite::cpu::avx512::kLanes);

constinit const twite::cpu::PairedKernels twite::cpu::kAvx512Paired =
    avx512::with_paired_tiles<kPairedTile>({avx512::balance, avx512::prepare});

#endif

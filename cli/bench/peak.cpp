// Each loop issues a tier's multiply-add on enough independent registers to hide its latency, and
// touches no memory. They are in assembly so that no compiler reorders or drops any of it, and so
// that this file needs no flags for the wide tiers.

#include "bench/peak.h"

#include <algorithm>
#include <chrono>
#include <string_view>

namespace twite::cli {
namespace {

struct PeakLoop {
  std::string_view isa;
  std::string_view extends;  // Empty for the narrowest tier.
  const char* precision;
  int multiply_adds;  // Of one chain, in one turn.
  void (*run)(size_t turns);
};

// `step` is issued for each register \r. Registers start as zero, so none becomes subnormal.
// NOLINTBEGIN(*-macro-usage, bugprone-macro-parentheses)
// clang-format off
#define TWITE_EACH(registers, step) ".irp r," registers "\n" step "\n.endr\n"
#define TWITE_TWELVE "0,1,2,3,4,5,6,7,8,9,10,11"

#if defined(__x86_64__)
constexpr int kChains = 12;
#define TWITE_LOOP(step, last) [](size_t turns) { __asm__ volatile( \
    TWITE_EACH(TWITE_TWELVE ",12,13,14,15", "pxor %%xmm\\r, %%xmm\\r") \
    "1:\n" TWITE_EACH(TWITE_TWELVE, step) "dec %0\n jnz 1b\n" last : "+r"(turns) : \
    : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
      "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"); }
#define TWITE_WIDE(step) TWITE_LOOP(step, "vzeroupper")

// Without VNNI, bytes are widened to 16 bits, multiplied in pairs and then added.
const PeakLoop kPeakLoops[] = {
    {"avx512vnni", "avx512", "int8", 64, TWITE_WIDE("vpdpbusd %%zmm14, %%zmm15, %%zmm\\r")},
    {"avx512", "avx2", "f32", 16, TWITE_WIDE("vfmadd231ps %%zmm14, %%zmm15, %%zmm\\r")},
    {"avx512", "avx2", "int8", 32,
     TWITE_WIDE("vpmaddwd %%zmm14, %%zmm15, %%zmm13\n vpaddd %%zmm13, %%zmm\\r, %%zmm\\r")},
    {"avxvnni", "avx2", "int8", 32, TWITE_WIDE("%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\r")},
    {"avx2", "sse2", "f32", 8, TWITE_WIDE("vfmadd231ps %%ymm14, %%ymm15, %%ymm\\r")},
    {"avx2", "sse2", "int8", 16,
     TWITE_WIDE("vpmaddwd %%ymm14, %%ymm15, %%ymm13\n vpaddd %%ymm13, %%ymm\\r, %%ymm\\r")},
    {"sse2", "", "f32", 4,
     TWITE_LOOP("movaps %%xmm15, %%xmm13\n mulps %%xmm14, %%xmm13\n addps %%xmm13, %%xmm\\r", "")},
    {"sse2", "", "int8", 8,
     TWITE_LOOP("movdqa %%xmm15, %%xmm13\n pmaddwd %%xmm14, %%xmm13\n paddd %%xmm13, %%xmm\\r",
                "")},
};

#elif defined(__aarch64__)
constexpr int kChains = 24;
#define TWITE_CHAINS TWITE_TWELVE ",12,13,14,15,16,17,18,19,20,21,22,23"
#define TWITE_LOOP(step) [](size_t turns) { __asm__ volatile( \
    TWITE_EACH(TWITE_CHAINS ",24,25", "movi v\\r\\().16b, #0") \
    "1:\n" TWITE_EACH(TWITE_CHAINS, step) "subs %0, %0, #1\n b.ne 1b" : "+r"(turns) : \
    : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", \
      "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25"); }

// The assembler may not know the first two: smmla and sdot, of v24.16b and v25.16b.
const PeakLoop kPeakLoops[] = {
    {"i8mm", "dotprod", "int8", 32, TWITE_LOOP(".inst 0x4e99a700 + \\r")},
    {"dotprod", "neon", "int8", 16, TWITE_LOOP(".inst 0x4e999700 + \\r")},
    {"neon", "", "f32", 4, TWITE_LOOP("fmla v\\r\\().4s, v24.4s, v25.4s")},
    {"neon", "", "int8", 4, TWITE_LOOP("smlal v\\r\\().4s, v24.4h, v25.4h")},
};

#elif defined(__ARM_NEON)
constexpr int kChains = 12;
#define TWITE_LOOP(step) [](size_t turns) { __asm__ volatile( \
    TWITE_EACH(TWITE_TWELVE ",12,13", "vmov.i32 q\\r, #0") \
    "1:\n" TWITE_EACH(TWITE_TWELVE, step) "subs %0, %0, #1\n bne 1b" : "+r"(turns) : \
    : "cc", "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7", "q8", "q9", "q10", "q11", "q12", \
      "q13"); }

const PeakLoop kPeakLoops[] = {
    {"neon", "", "f32", 4, TWITE_LOOP("vmla.f32 q\\r, q12, q13")},
    {"neon", "", "int8", 4, TWITE_LOOP("vmlal.s16 q\\r, d24, d26")},
};

#else
constexpr int kChains = 0;
const std::initializer_list<PeakLoop> kPeakLoops = {};
#endif
// clang-format on
// NOLINTEND(*-macro-usage, bugprone-macro-parentheses)

// The best of many short tries, since anything else that runs can only slow one.
double best_gops(const PeakLoop& loop) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kTurns = 1 << 16;
  constexpr std::chrono::milliseconds kLength{50};
  double best = 0;
  for (const Clock::time_point end = Clock::now() + kLength; best == 0 || Clock::now() < end;) {
    const Clock::time_point start = Clock::now();
    loop.run(kTurns);
    const std::chrono::duration<double, std::nano> taken = Clock::now() - start;
    best =
        std::max(best, 2.0 * loop.multiply_adds * kChains * kTurns / std::max(taken.count(), 1.0));
  }
  return best;
}

}  // namespace

std::vector<Peak> measure_peaks() {
  std::vector<Peak> peaks;
  for (std::string tier = isa(); !tier.empty();) {
    std::string_view narrower;
    for (const PeakLoop& loop : kPeakLoops) {
      if (loop.isa != tier) continue;
      peaks.push_back({tier, loop.precision, best_gops(loop)});
      narrower = loop.extends;
    }
    tier = narrower;
  }
  return peaks;
}

std::optional<double> gops_of(const Step& step) {
  if (step.multiply_adds == 0 || step.seconds <= 0) return std::nullopt;
  return 2e-9 * static_cast<double>(step.multiply_adds) / step.seconds;
}

std::optional<double> share_of_peak(const Step& step, const std::vector<Peak>& peaks, int threads) {
  const std::string arithmetic = step.precision.substr(0, step.precision.find(','));
  const auto peak =
      std::ranges::find(peaks, arithmetic == "uint8" ? "int8" : arithmetic, &Peak::precision);
  const std::optional<double> gops = gops_of(step);
  if (!gops || step.backend != "cpu" || peak == peaks.end()) return std::nullopt;
  return *gops / (peak->gops * threads);
}

}  // namespace twite::cli

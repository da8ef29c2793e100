// Measures how many float32 operations one core can do in a second, with the instruction set that
// Twite uses here, and prints that set's name and the GFLOP/s.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string_view>

#if defined(__arm__)
#include <arm_neon.h>
#endif

#include "twite/twite.h"

namespace {

constexpr int kIterations = 1 << 20;  // A few milliseconds.
constexpr int kRepeats = 12;

using Float4 = float __attribute__((vector_size(16)));
using Float8 = float __attribute__((vector_size(32)));
using Float16 = float __attribute__((vector_size(64)));

// Volatile, so that the compiler can neither work out the loop nor drop it.
volatile float one = 1;
volatile float sink = 0;

// Runs as many independent chains of multiply-adds as the registers hold, which hides their
// latency. Returns the number of operations. Inlining gives it the caller's instruction set.
template <typename Vector, int kChains>
[[gnu::always_inline]] inline double multiply_add() {
  constexpr int kLanes = sizeof(Vector) / sizeof(float);
  const Vector factor = Vector{} + one * 1e-9F;
  Vector chains[kChains];
#pragma GCC unroll 32
  for (Vector& chain : chains) chain = Vector{} + one;
  for (int i = 0; i < kIterations; ++i) {
#pragma GCC unroll 32
    for (Vector& chain : chains) {
#if defined(__arm__)  // There GCC uses NEON for floats only through intrinsics.
      chain = vmlaq_f32(chain, chain, factor);
#else
      chain += chain * factor;
#endif
    }
  }
  Vector total{};
#pragma GCC unroll 32
  for (const Vector& chain : chains) total += chain;
  for (int lane = 0; lane < kLanes; ++lane) sink = total[lane];
  return 2.0 * kLanes * kChains * kIterations;
}

using Loop = double (*)();

#if defined(__x86_64__)
double sse2() { return multiply_add<Float4, 14>(); }
[[gnu::target("avx2,fma")]] double avx2() { return multiply_add<Float8, 14>(); }
[[gnu::target("avx512f")]] double avx512() { return multiply_add<Float16, 24>(); }

Loop loop_for(std::string_view isa) {
  if (isa.starts_with("avx512")) return avx512;
  return isa.starts_with("avx2") ? avx2 : sse2;
}
#else
constexpr int kNeonChains = sizeof(void*) == 8 ? 24 : 12;
double neon() { return multiply_add<Float4, kNeonChains>(); }

Loop loop_for(std::string_view /*isa*/) { return neon; }
#endif

}  // namespace

int main() {
  const char* isa = nullptr;
  if (twite_get_isa(&isa) != TWITE_OK) {
    std::fprintf(stderr, "%s\n", twite_last_error());
    return 1;
  }
  const Loop loop = loop_for(isa);
  double best = 0;
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    const double operations = loop();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, operations / elapsed.count());
  }
  std::printf("%s %.2f\n", isa, best / 1e9);
  return 0;
}

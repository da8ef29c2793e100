// The parts of system.h that the compiler and the processor answer, with no call to the system.

#include "base/system.h"

#include <array>
#include <cstdint>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace twite::os {

std::string platform_name() {
#if defined(__x86_64__)
  constexpr std::array kProcessor = {"x86_64", "x86_64"};  // On a desktop, and as Android's ABI.
#elif defined(__aarch64__)
  constexpr std::array kProcessor = {"arm64", "arm64-v8a"};
#elif defined(__arm__)
  constexpr std::array kProcessor = {"armv7", "armeabi-v7a"};
#elif defined(__i386__)
  constexpr std::array kProcessor = {"x86", "x86"};
#else
  constexpr std::array kProcessor = {"other", "other"};
#endif
#if defined(__ANDROID__)
  return std::string("android-") + kProcessor[1];
#elif defined(_WIN32)
  return std::string("windows-") + kProcessor[0];
#elif defined(__APPLE__)
  return std::string("macos-") + kProcessor[0];
#else
  return std::string("linux-") + kProcessor[0];
#endif
}

#ifdef __x86_64__
std::vector<const char*> cpu_features() {
  enum Register : uint8_t { kEax, kEbx, kEcx, kEdx };
  // The bits of XCR0 that say that the system saves the wide registers.
  constexpr unsigned kYmm = 0x06;
  constexpr unsigned kZmm = 0xE6;
  struct Feature {
    const char* name;
    unsigned leaf, subleaf;
    Register where;
    unsigned bit, saved;
  };
  static constexpr Feature kFeatures[] = {
      {"sse2", 1, 0, kEdx, 26, 0},          {"ssse3", 1, 0, kEcx, 9, 0},
      {"sse4_1", 1, 0, kEcx, 19, 0},        {"sse4_2", 1, 0, kEcx, 20, 0},
      {"avx", 1, 0, kEcx, 28, kYmm},        {"f16c", 1, 0, kEcx, 29, kYmm},
      {"fma", 1, 0, kEcx, 12, kYmm},        {"avx2", 7, 0, kEbx, 5, kYmm},
      {"avx_vnni", 7, 1, kEax, 4, kYmm},    {"avx512f", 7, 0, kEbx, 16, kZmm},
      {"avx512dq", 7, 0, kEbx, 17, kZmm},   {"avx512bw", 7, 0, kEbx, 30, kZmm},
      {"avx512vl", 7, 0, kEbx, 31, kZmm},   {"avx512_vnni", 7, 0, kEcx, 11, kZmm},
      {"avx512_bf16", 7, 1, kEax, 5, kZmm},
  };
  const auto ask = [](unsigned leaf, unsigned subleaf) {
    std::array<unsigned, 4> answer{};  // Stays zero for a leaf that the processor lacks.
    __get_cpuid_count(leaf, subleaf, &answer[kEax], &answer[kEbx], &answer[kEcx], &answer[kEdx]);
    return answer;
  };
  unsigned saved = 0;
  if ((ask(1, 0)[kEcx] & bit_OSXSAVE) != 0) {
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  }
  std::vector<const char*> names;
  for (const Feature& feature : kFeatures) {
    const bool has = (ask(feature.leaf, feature.subleaf)[feature.where] >> feature.bit & 1) != 0;
    if (has && (saved & feature.saved) == feature.saved) names.push_back(feature.name);
  }
  return names;
}
#endif

}  // namespace twite::os

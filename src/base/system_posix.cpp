// system.h on Linux, Android and macOS.

#include <sys/utsname.h>

#include <algorithm>
#include <array>

#include "base/os.h"
#include "base/system.h"
#include "base/text.h"

#ifdef __linux__
#include <sched.h>
#include <sys/auxv.h>
#endif
#ifdef __ANDROID__
#include <android/api-level.h>
#endif
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

namespace twite::os {

std::string system_name() {
  utsname names{};
  if (uname(&names) != 0) return "unknown";
  const std::string_view release = names.release;
  std::string name =
      str(names.sysname, ' ', release.substr(0, release.find_first_not_of("0123456789.")));
#if defined(__ANDROID__)
  name += str(", Android API level ", android_get_device_api_level());
#elif defined(__GLIBC__)
  name += str(", glibc ", gnu_get_libc_version());
#endif
  return name;
}

#ifdef __linux__

int little_core_count() {
  const std::vector<int> big = big_cores().ids;
  cpu_set_t allowed;
  if (big.empty() || sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return 0;
  int count = 0;
  for (int id = 0; id < CPU_SETSIZE; ++id) {
    if (CPU_ISSET(id, &allowed) && std::ranges::count(big, id) == 0) ++count;
  }
  return count;
}

#ifndef __x86_64__
std::vector<const char*> cpu_features() {
  // The bits are the kernel's, from asm/hwcap.h. Old C libraries have no names for the new ones.
  struct Feature {
    const char* name;
    unsigned long word;
    int bit;
  };
  const std::initializer_list<Feature> features = {
#if defined(__aarch64__)
      {"asimd", AT_HWCAP, 1},     {"asimdhp", AT_HWCAP, 10}, {"asimddp", AT_HWCAP, 20},
      {"asimdfhm", AT_HWCAP, 23}, {"i8mm", AT_HWCAP2, 13},   {"bf16", AT_HWCAP2, 14},
      {"sve", AT_HWCAP, 22},      {"sve2", AT_HWCAP2, 1},    {"sme", AT_HWCAP2, 23},
#elif defined(__arm__)
      {"neon", AT_HWCAP, 12},
      {"vfpv4", AT_HWCAP, 16},
      {"idiva", AT_HWCAP, 17},
#endif
  };
  std::vector<const char*> names;
  for (const Feature& feature : features) {
    if ((getauxval(feature.word) >> feature.bit & 1) != 0) names.push_back(feature.name);
  }
  return names;
}
#endif

#else  // macOS
namespace {

int system_number(const char* name) {
  int number = 0;
  size_t bytes = sizeof(number);
  return sysctlbyname(name, &number, &bytes, nullptr, 0) == 0 ? number : 0;
}

}  // namespace

int little_core_count() { return system_number("hw.perflevel1.physicalcpu"); }

#ifndef __x86_64__
std::vector<const char*> cpu_features() {
  constexpr std::array<const char*, 2> kFeatures[] = {
      {"asimdhp", "hw.optional.arm.FEAT_FP16"}, {"asimddp", "hw.optional.arm.FEAT_DotProd"},
      {"asimdfhm", "hw.optional.arm.FEAT_FHM"}, {"i8mm", "hw.optional.arm.FEAT_I8MM"},
      {"bf16", "hw.optional.arm.FEAT_BF16"},    {"sme", "hw.optional.arm.FEAT_SME"},
  };
  std::vector<const char*> names = {"asimd"};
  for (const auto& [name, key] : kFeatures) {
    if (system_number(key) != 0) names.push_back(name);
  }
  return names;
}
#endif

#endif

}  // namespace twite::os

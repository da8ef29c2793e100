// The processor's cores and caches, as Linux and macOS describe them.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/checked.h"
#include "base/os.h"
#include "base/text.h"

#ifdef __linux__
#include <sched.h>
#include <sys/auxv.h>
#endif
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

namespace twite::os {
namespace {

BigCores all_cores() { return {static_cast<int>(std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L)), {}}; }

}  // namespace

#ifdef __linux__
namespace {

// The numbers at the start of a file, or 0 for those that are not there.
std::array<int64_t, 2> read_numbers(const std::string& path) {
  std::array<int64_t, 2> numbers{};
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return numbers;
  std::array<char, 64> text{};
  const char* end = text.data() + std::max<ssize_t>(read(fd, text.data(), text.size()), 0);
  close(fd);
  const auto [next, error] = std::from_chars(text.data(), end, numbers[0]);
  if (error == std::errc() && next != end) std::from_chars(next + 1, end, numbers[1]);
  return numbers;
}

int64_t read_property(int id, const char* name) {
  return read_numbers(str("/sys/devices/system/cpu/cpu", id, '/', name))[0];
}

std::vector<int> allowed_processors() {
  std::vector<int> ids;
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof(set), &set) != 0) return ids;
  for (int id = 0; id < CPU_SETSIZE; ++id) {
    if (CPU_ISSET(id, &set)) ids.push_back(id);
  }
  return ids;
}

// A cluster is slow when its measure is below this share of the fastest core's. Cores of one design
// differ by a few percent in their top frequency, and those must not count as two clusters.
struct SpeedMeasure {
  const char* file;
  int64_t slow_percent;
};
constexpr std::array<SpeedMeasure, 2> kSpeedMeasures = {{
    {"cpu_capacity", 70},
    {"cpufreq/cpuinfo_max_freq", 85},
}};

std::vector<int> without_slowest_cluster(const std::vector<int>& ids) {
  for (const SpeedMeasure& measure : kSpeedMeasures) {
    std::vector<int64_t> speeds;
    for (const int id : ids) {
      const int64_t speed = read_property(id, measure.file);
      if (speed <= 0) break;
      speeds.push_back(speed);
    }
    if (speeds.size() != ids.size()) continue;
    const auto [slowest, fastest] = std::minmax_element(speeds.begin(), speeds.end());
    if (*slowest * 100 >= *fastest * measure.slow_percent) continue;
    std::vector<int> big;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (speeds[i] != *slowest) big.push_back(ids[i]);
    }
    return big;
  }
  return ids;
}

// The hardware threads of one core share its vector units, so they count once.
int count_cores(const std::vector<int>& ids) {
  int count = 0;
  for (const int id : ids) {
    const auto [first, second] =
        read_numbers(str("/sys/devices/system/cpu/cpu", id, "/topology/thread_siblings_list"));
    const bool is_twin = first != id && second != 0 && std::ranges::count(ids, first) != 0;
    if (!is_twin) ++count;
  }
  return count;
}

}  // namespace

BigCores big_cores() {
  const std::vector<int> allowed = allowed_processors();
  if (allowed.empty()) return all_cores();
  BigCores cores;
  cores.ids = without_slowest_cluster(allowed);
  cores.count = count_cores(cores.ids);
  if (cores.ids.size() == allowed.size()) cores.ids.clear();
  // A container sees all of the host's cores, and is stopped when it has spent its quota.
  const auto [quota, period] = read_numbers("/sys/fs/cgroup/cpu.max");
  if (quota > 0 && period > 0) {
    cores.count = static_cast<int>(std::min<int64_t>(cores.count, ceil_div(quota, period)));
  }
  return cores;
}

size_t big_core_l2_cache() {
  const std::vector<int> allowed = allowed_processors();
  if (allowed.empty()) return 0;
  const int id = without_slowest_cluster(allowed).front();
  constexpr int kMostCaches = 6;
  for (int index = 0; index < kMostCaches; ++index) {
    if (read_property(id, str("cache/index", index, "/level").c_str()) != 2) continue;
    // Linux always gives the size in kilobytes.
    return static_cast<size_t>(read_property(id, str("cache/index", index, "/size").c_str())) << 10;
  }
  return 0;
}

void pin_thread(std::span<const int> ids) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int id : ids) CPU_SET(id, &set);
  sched_setaffinity(0, sizeof(set), &set);
}

#ifdef __arm__
bool has_neon() {
  constexpr unsigned long kNeon = 1UL << 12;  // HWCAP_NEON, which C libraries spell differently.
  return (getauxval(AT_HWCAP) & kNeon) != 0;
}
#elif defined(__aarch64__)
// HWCAP_ASIMDDP, HWCAP2_I8MM and HWCAP_ASIMDHP, which old C libraries lack.
bool has_dot_product() { return (getauxval(AT_HWCAP) & 1UL << 20) != 0; }
bool has_i8mm() { return (getauxval(AT_HWCAP2) & 1UL << 13) != 0; }
bool has_fp16() { return (getauxval(AT_HWCAP) & 1UL << 10) != 0; }
#endif

#else  // macOS, where a thread cannot be pinned.
namespace {

int64_t read_number(const char* name) {
  int64_t number = 0;
  size_t bytes = sizeof(number);
  return sysctlbyname(name, &number, &bytes, nullptr, 0) == 0 ? number : 0;
}

}  // namespace

BigCores big_cores() {
  const int64_t count = read_number("hw.perflevel0.physicalcpu");
  return count > 0 ? BigCores{static_cast<int>(count), {}} : all_cores();
}

size_t big_core_l2_cache() {
  const int64_t sharers = std::max<int64_t>(read_number("hw.perflevel0.cpusperl2"), 1);
  return static_cast<size_t>(read_number("hw.perflevel0.l2cachesize") / sharers);
}

void pin_thread(std::span<const int> /*ids*/) {}

#ifdef __aarch64__
bool has_dot_product() { return read_number("hw.optional.arm.FEAT_DotProd") != 0; }
bool has_i8mm() { return read_number("hw.optional.arm.FEAT_I8MM") != 0; }
bool has_fp16() { return read_number("hw.optional.arm.FEAT_FP16") != 0; }
#endif
#endif

}  // namespace twite::os

// sensors.h from Linux's /proc and /sys. Other systems lack those files, and Android keeps some of
// them from apps.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "base/sensors.h"
#include "base/text.h"

namespace twite::os {
namespace {

// The start of a file. Empty if it cannot be read.
std::string kernel_text(const std::string& path) {
  std::array<char, 4096> text;  // NOLINT(*-member-init)
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  const ssize_t bytes = read(fd, text.data(), text.size());
  close(fd);
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(bytes, 0))};
}

// The files hold thousandths of the unit. A sensor that is off, or has another unit, gives a number
// outside of 1 to `most`.
double highest_reading(const std::vector<std::string>& paths, double most) {
  double highest = NAN;
  for (const std::string& path : paths) {
    const double value =
        static_cast<double>(std::strtoll(kernel_text(path).c_str(), nullptr, 10)) / 1000;
    if (value >= 1 && value <= most && !(value <= highest)) highest = value;
  }
  return highest;
}

// A phone has dozens of zones, for its battery, skin and modem too, and vendors name them freely.
// On Qualcomm's, a plain "soc" is the state of charge, and a "trip" zone holds a threshold.
bool is_processor_sensor(const std::string& name) {
  static constexpr const char* kParts[] = {"cpu", "CPU", "soc-",  "soc_",     "x86_pkg", "cluster",
                                           "big", "BIG", "tsens", "coretemp", "k10temp"};
  const auto has = [&](const char* part) { return std::strstr(name.c_str(), part) != nullptr; };
  return std::ranges::any_of(kParts, has) && !has("trip");
}

struct SensorFamily {
  const char* folder;  // A number follows it.
  const char* name;
  const char* temperature;
};
constexpr SensorFamily kSensorFamilies[] = {
    {"/class/thermal/thermal_zone", "/type", "/temp"},
    {"/class/hwmon/hwmon", "/name", "/temp1_input"},
};

constexpr int kMostSensors = 256;
constexpr double kMostMegahertz = 20'000;
constexpr double kMostCelsius = 150;

}  // namespace

Resident resident_memory() {
  const std::string status = kernel_text("/proc/self/status");
  const auto bytes = [&](const char* key) -> int64_t {
    const char* line = std::strstr(status.c_str(), key);
    return line == nullptr ? 0 : std::strtoll(line + std::strlen(key), nullptr, 10) * 1024;
  };
  return {bytes("\nVmRSS:"), bytes("\nVmHWM:")};
}

Sensors::Sensors(const char* sysfs) {
  if (sysfs == nullptr) sysfs = std::getenv("TWITE_SYSFS");  // NOLINT(concurrency-mt-unsafe)
  if (sysfs == nullptr || *sysfs == '\0') sysfs = "/sys";
  for (int id = 0; id < kMostSensors; ++id) {
    // A core that is asleep now may wake for the runs, so it is enough that it exists.
    const std::string core = str(sysfs, "/devices/system/cpu/cpu", id);
    if (access(core.c_str(), F_OK) == 0) {
      clocks_.push_back(str(core, "/cpufreq/scaling_cur_freq"));
      limits_.push_back(str(core, "/cpufreq/cpuinfo_max_freq"));
    }
    for (const SensorFamily& family : kSensorFamilies) {
      if (!is_processor_sensor(kernel_text(str(sysfs, family.folder, id, family.name)))) continue;
      temperatures_.push_back(str(sysfs, family.folder, id, family.temperature));
    }
  }
}

double Sensors::clock_mhz() const { return highest_reading(clocks_, kMostMegahertz); }
double Sensors::clock_limit_mhz() const { return highest_reading(limits_, kMostMegahertz); }
double Sensors::temperature_c() const { return highest_reading(temperatures_, kMostCelsius); }

}  // namespace twite::os

// What the system tells of the process's memory, and of the processor's clocks and heat.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace twite::os {

// In bytes, or 0 where the system does not tell.
struct Resident {
  int64_t now = 0;
  int64_t peak = 0;  // Since the process began.
};
Resident resident_memory();

// Each figure is NaN where the system does not tell.
class Sensors {
 public:
  // Finds them under `sysfs`, which by default is the environment's TWITE_SYSFS, or else /sys.
  explicit Sensors(const char* sysfs = nullptr);

  double clock_mhz() const;        // Of the core that is fastest now.
  double clock_limit_mhz() const;  // The most that any core is made for.
  double temperature_c() const;    // Of the processor's hottest sensor.

 private:
  std::vector<std::string> clocks_;  // The files that hold each figure.
  std::vector<std::string> limits_;
  std::vector<std::string> temperatures_;
};

}  // namespace twite::os

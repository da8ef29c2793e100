// sensors.h on Windows, which tells clocks and temperatures only to drivers.

#include <cmath>

#include "base/sensors.h"
#include "base/win32.h"

// After windows.h.
#include <psapi.h>

namespace twite::os {

Resident resident_memory() {
  PROCESS_MEMORY_COUNTERS counters{};
  if (K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof(counters)) == 0) return {};
  return {static_cast<int64_t>(counters.WorkingSetSize),
          static_cast<int64_t>(counters.PeakWorkingSetSize)};
}

Sensors::Sensors(const char* /*sysfs*/) {}

double Sensors::clock_mhz() const { return NAN; }
double Sensors::clock_limit_mhz() const { return NAN; }
double Sensors::temperature_c() const { return NAN; }

}  // namespace twite::os

// Warming up and timing any work, and deciding when to stop. c/benchmark.h explains the fields.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "base/sensors.h"

namespace twite::bench {

struct StoppingRule {
  std::optional<int64_t> warmup;
  std::optional<int64_t> runs;
  std::optional<double> duration;
  std::optional<double> max_time;  // Only without those two.
};

struct Window {
  double start = 0;
  int64_t runs = 0;
  double median = 0;
  double clock_mhz = NAN;
  double temperature_c = NAN;
};

struct Readings {
  void add(double value);  // NaN is no reading.

  double first = NAN;
  double last = NAN;
  double min = NAN;
  double max = NAN;
};

// Times are in seconds.
struct Timing {
  static constexpr size_t kMostSamples = size_t{1} << 17;

  int64_t warmup_runs = 0;
  int64_t runs = 0;
  double total = 0;
  double min = INFINITY;
  double max = 0;
  std::vector<double> samples;  // Of every `stride`th run. Never empty.
  int64_t stride = 1;
  std::vector<Window> windows;
  Readings clock_mhz;
  Readings temperature_c;
};

struct Workbench {
  FunctionRef<int64_t()> now;  // In nanoseconds.
  FunctionRef<void()> run;
  FunctionRef<void()> warmed;  // Called once, before the first timed run.
  FunctionRef<bool(const Window&)> goes_on;
  const os::Sensors& sensors;
};

// `first_run` is what the run before these took.
Timing time_runs(const Workbench& work, const StoppingRule& rule, double first_run);

}  // namespace twite::bench

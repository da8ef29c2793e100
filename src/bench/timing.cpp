#include "bench/timing.h"

#include <algorithm>

#include "bench/statistics.h"

namespace twite::bench {
namespace {

constexpr double kMaxTime = 10;
constexpr double kWarmupTime = 0.25;  // Enough for a governor to raise the clocks.
constexpr double kLeastTime = 1;      // A shorter stretch may be steady by chance.
constexpr double kShortestWindow = 0.5;
constexpr double kMostWindows = 30;  // Of a duration.

double seconds_since(const Workbench& work, int64_t start) {
  return static_cast<double>(work.now() - start) * 1e-9;
}

// By default it takes a quarter of the whole time at most, so a very slow model gets none.
int64_t warm_up(const Workbench& work, const StoppingRule& rule, double first_run) {
  const double room = rule.duration.value_or(rule.max_time.value_or(kMaxTime)) / 4;
  const int64_t start = work.now();
  for (int64_t runs = 0;; ++runs) {
    const bool done = rule.warmup ? runs == *rule.warmup
                      : runs == 0 ? first_run > room
                                  : seconds_since(work, start) >= std::min(kWarmupTime, room);
    if (done) return runs;
    work.run();
  }
}

void record(Timing& timing, double seconds) {
  std::vector<double>& samples = timing.samples;
  if (timing.runs % timing.stride == 0) {
    if (samples.size() == Timing::kMostSamples) {
      for (size_t i = 0; 2 * i < samples.size(); ++i) samples[i] = samples[2 * i];
      samples.resize(samples.size() / 2);
      timing.stride *= 2;
    }
    samples.push_back(seconds);
  }
  ++timing.runs;
  timing.total += seconds;
  timing.min = std::min(timing.min, seconds);
  timing.max = std::max(timing.max, seconds);
}

// Straight after a run, while the cores still have their working clocks.
void read_sensors(const Workbench& work, Timing& timing, Window& window) {
  timing.clock_mhz.add(window.clock_mhz = work.sensors.clock_mhz());
  timing.temperature_c.add(window.temperature_c = work.sensors.temperature_c());
}

}  // namespace

void Readings::add(double value) {
  if (std::isnan(value)) return;
  if (std::isnan(first)) first = min = max = value;
  last = value;
  min = std::min(min, value);
  max = std::max(max, value);
}

Timing time_runs(const Workbench& work, const StoppingRule& rule, double first_run) {
  Timing timing;
  const int64_t warmup_start = work.now();
  timing.warmup_runs = warm_up(work, rule, first_run);
  Window window;
  read_sensors(work, timing, window);
  work.warmed();

  const bool until_stable = !rule.runs && !rule.duration;
  const double time_left = rule.max_time.value_or(kMaxTime) - seconds_since(work, warmup_start);
  const double length = std::max(kShortestWindow, rule.duration.value_or(0) / kMostWindows);
  const int64_t start = work.now();
  for (;;) {
    const int64_t before = work.now();
    work.run();
    const int64_t after = work.now();
    const double seconds = static_cast<double>(after - before) * 1e-9;
    const double elapsed = static_cast<double>(after - start) * 1e-9;
    record(timing, seconds);
    ++window.runs;
    // A limit is not to be passed, so a run that would not fit does not start.
    const bool over = until_stable
                          ? elapsed + seconds > time_left
                          : timing.runs == rule.runs || elapsed >= rule.duration.value_or(INFINITY);
    if (!over && std::floor(elapsed / length) == std::floor(window.start / length)) continue;

    read_sensors(work, timing, window);
    const auto first = static_cast<size_t>((timing.runs - window.runs) / timing.stride);
    window.median = Distribution(std::span(timing.samples).subspan(first)).median();
    timing.windows.push_back(window);
    if (!work.goes_on(window) || over) return timing;
    if (until_stable && elapsed >= kLeastTime && is_stable(timing.samples)) return timing;
    window = {elapsed};
  }
}

}  // namespace twite::bench

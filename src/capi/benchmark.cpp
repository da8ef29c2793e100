#include "bench/benchmark.h"

#include "base/cpu.h"
#include "base/system.h"
#include "bench/statistics.h"
#include "capi/seeded_inputs.h"
#include "capi/settings.h"
#include "capi/training.h"

using namespace twite;
using namespace twite::capi;

struct twite_benchmark_options {
  bench::Options chosen;
  twite_benchmark_callback callback = nullptr;
  void* user_data = nullptr;
};

namespace {

twite_benchmark_window window_to_c(const bench::Window& window) {
  return {window.start, window.runs, window.median, window.clock_mhz, window.temperature_c};
}

// Structs that are handed out as an array of pointers, once all are there.
template <class T>
struct Rows {
  const T* const* finish() {
    pointers = std::vector<const T*>(items.size());
    for (size_t i = 0; i < items.size(); ++i) pointers[i] = &items[i];
    return pointers.data();
  }

  std::vector<T> items;
  std::vector<const T*> pointers;
};

// A Measurement, as the structs of twite.h.
struct BenchmarkInfo {
  explicit BenchmarkInfo(bench::Measurement measured);

  bench::Measurement result;
  const std::string platform = os::platform_name();
  Rows<twite_benchmark_window> windows;
  Rows<twite_benchmark_input> inputs;
  twite_benchmark_readings clock{};
  twite_benchmark_readings temperature{};
  twite_report placement;
  twite_report profile;
  twite_benchmark_info info{};
};

const twite_benchmark_readings* readings_to_c(const bench::Readings& readings,
                                              twite_benchmark_readings& place) {
  place = {readings.first, readings.last, readings.min, readings.max};
  return std::isnan(readings.first) ? nullptr : &place;
}

BenchmarkInfo::BenchmarkInfo(bench::Measurement measured)
    : result(std::move(measured)),
      windows{std::vector<twite_benchmark_window>(result.timing.windows.size())},
      inputs{std::vector<twite_benchmark_input>(result.inputs.size())} {
  const bench::Timing& timing = result.timing;
  std::ranges::transform(timing.windows, windows.items.begin(), window_to_c);
  std::ranges::transform(result.inputs, inputs.items.begin(), input_to_c);
  placement.fill(std::move(result.placement));
  if (result.profile) profile.fill(std::move(*result.profile));
  const bench::Distribution times(timing.samples);
  info = {.load_seconds = result.load,
          .first_run_seconds = result.first_run,
          .min_seconds = timing.min,
          .median_seconds = times.median(),
          .mean_seconds = timing.total / static_cast<double>(timing.runs),
          .p90_seconds = times.quantile(0.9),
          .p99_seconds = times.quantile(0.99),
          .max_seconds = timing.max,
          .uncertainty = times.uncertainty(),
          .slowdown = timing.windows.size() < 2
                          ? NAN
                          : timing.windows.back().median / timing.windows.front().median,
          .stable = bench::is_stable(timing.samples) ? 1 : 0,
          .runs = timing.runs,
          .warmup_runs = timing.warmup_runs,
          .peak_memory_bytes = result.peak_memory,
          .sample_count = timing.samples.size(),
          .samples = timing.samples.data(),
          .window_count = windows.items.size(),
          .windows = windows.finish(),
          .clock_mhz = readings_to_c(timing.clock_mhz, clock),
          .temperature_c = readings_to_c(timing.temperature_c, temperature),
          .clock_limit_mhz = result.clock_limit_mhz,
          .input_count = inputs.items.size(),
          .inputs = inputs.finish(),
          .placement = &placement,
          .profile = result.profile ? &profile : nullptr,
          .threads = result.threads,
          .platform = platform.c_str(),
          .big_cores = big_core_count(),
          .little_cores = os::little_core_count()};
}

}  // namespace

struct twite_benchmark {
  explicit twite_benchmark(const twite_benchmark_options& options)
      : callback(options.callback), user_data(options.user_data), benchmark(options.chosen) {}

  bool operator()(const bench::Window& window) const {
    const twite_benchmark_window view = window_to_c(window);
    return callback == nullptr || callback(&view, user_data) == 0;
  }

  const twite_benchmark_callback callback;
  void* const user_data;
  bench::Benchmark benchmark;
  const TensorList none;
  std::unique_ptr<BenchmarkInfo> latest;
};

namespace {

twite_status set_count(twite_benchmark_options* options,
                       std::optional<int64_t> bench::StoppingRule::* field, const char* name,
                       int64_t runs, int64_t least) {
  return guard([&] {
    if (runs < least)
      fail(Code::kInvalidArgument, name, " must be ", least, " or more, not ", runs);
    need(options, "options").chosen.rule.*field = runs;
  });
}

twite_status set_seconds(twite_benchmark_options* options,
                         std::optional<double> bench::StoppingRule::* field, const char* name,
                         double seconds) {
  return guard([&] {
    if (!(seconds > 0) || std::isinf(seconds)) {
      fail(Code::kInvalidArgument, name, " must be a number of seconds above 0, not ", seconds);
    }
    need(options, "options").chosen.rule.*field = seconds;
  });
}

}  // namespace

twite_status twite_benchmark_options_create(twite_benchmark_options** options) {
  return create(options, "options");
}

void twite_benchmark_options_destroy(twite_benchmark_options* options) { delete options; }

twite_status twite_benchmark_options_set_warmup(twite_benchmark_options* options, int64_t runs) {
  return set_count(options, &bench::StoppingRule::warmup, "warmup", runs, 0);
}

twite_status twite_benchmark_options_set_runs(twite_benchmark_options* options, int64_t runs) {
  return set_count(options, &bench::StoppingRule::runs, "runs", runs, 1);
}

twite_status twite_benchmark_options_set_max_time(twite_benchmark_options* options,
                                                  double seconds) {
  return set_seconds(options, &bench::StoppingRule::max_time, "max time", seconds);
}

twite_status twite_benchmark_options_set_duration(twite_benchmark_options* options,
                                                  double seconds) {
  return set_seconds(options, &bench::StoppingRule::duration, "duration", seconds);
}

twite_status twite_benchmark_options_set_shape(twite_benchmark_options* options, const char* name,
                                               const int64_t* shape, size_t rank) {
  return guard(
      [&] { need(options, "options").chosen.shapes.push_back(chosen_shape(name, shape, rank)); });
}

twite_status twite_benchmark_options_set_seed(twite_benchmark_options* options, uint64_t seed) {
  return guard([&] { need(options, "options").chosen.seed = seed; });
}

twite_status twite_benchmark_options_set_profile(twite_benchmark_options* options,
                                                 int32_t profile) {
  return guard([&] { need(options, "options").chosen.profile = profile != 0; });
}

twite_status twite_benchmark_options_set_callback(twite_benchmark_options* options,
                                                  twite_benchmark_callback callback,
                                                  void* user_data) {
  return guard([&] {
    need(options, "options").callback = callback;
    options->user_data = user_data;
  });
}

twite_status twite_benchmark_options_set_cancel_token(twite_benchmark_options* options,
                                                      const twite_cancel_token* token) {
  return set_token(options == nullptr ? nullptr : &options->chosen, token);
}

twite_status twite_benchmark_create(const twite_benchmark_options* options,
                                    twite_benchmark** benchmark) {
  return guard([&] {
    result(benchmark, "benchmark");
    const twite_benchmark_options defaults;
    *benchmark = new twite_benchmark(options == nullptr ? defaults : *options);
  });
}

void twite_benchmark_destroy(twite_benchmark* benchmark) { delete benchmark; }

twite_status twite_benchmark_end_load(twite_benchmark* benchmark) {
  return guard([&] { need(benchmark, "benchmark").benchmark.end_load(); });
}

twite_status twite_benchmark_run(twite_benchmark* benchmark, const twite_model* model,
                                 const twite_tensors* inputs, twite_tensors* outputs) {
  return guard([&] {
    twite_benchmark& self = need(benchmark, "benchmark");
    self.latest.reset();
    const auto open = need(model, "model").keep_open();
    const Model& timed = model->model;
    twite_tensors own;
    twite_tensors& results = outputs == nullptr ? own : *outputs;
    results.change(std::max(results.views.size(), timed.description().outputs.size()), [&] {
      self.latest = std::make_unique<BenchmarkInfo>(self.benchmark.run(
          timed, inputs == nullptr ? self.none : inputs->list, results.list, self));
    });
  });
}

twite_status twite_benchmark_train(twite_benchmark* benchmark, twite_trainer* trainer,
                                   const twite_tensors* inputs, const twite_tensors* targets) {
  return guard([&] {
    twite_benchmark& self = need(benchmark, "benchmark");
    self.latest.reset();
    self.latest = std::make_unique<BenchmarkInfo>(self.benchmark.train(
        need(trainer, "trainer").trainer, inputs == nullptr ? self.none : inputs->list,
        targets == nullptr ? self.none : targets->list, self));
  });
}

twite_status twite_benchmark_get_info(const twite_benchmark* benchmark,
                                      const twite_benchmark_info** info) {
  return guard([&] {
    result(info, "info");
    if (!need(benchmark, "benchmark").latest) {
      fail(Code::kInvalidArgument, "the benchmark has no result: run it first");
    }
    *info = &benchmark->latest->info;
  });
}

// Timing a model on this device. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_BENCHMARK_HPP
#define TWITE_CPP_BENCHMARK_HPP

#include <cmath>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../c/benchmark.h"
#include "training.hpp"

namespace twite {
inline namespace v1 {

// As twite_benchmark_window.
struct BenchmarkWindow {
  double start_seconds = 0;
  int64_t runs = 0;
  double median_seconds = 0;
  std::optional<double> clock_mhz, temperature_c;
};

struct BenchmarkReadings {
  double first = 0, last = 0, min = 0, max = 0;
};

struct BenchmarkInput {
  std::string name;
  DType dtype = DType::kUnknown;
  std::vector<int64_t> shape;
  std::string values;  // "given", or what was seeded.
};

// As twite_benchmark_info.
struct BenchmarkResult {
  std::optional<double> load_seconds;
  double first_run_seconds = 0;
  double min_seconds = 0, median_seconds = 0, mean_seconds = 0;
  double p90_seconds = 0, p99_seconds = 0, max_seconds = 0;
  std::optional<double> uncertainty, slowdown;
  bool stable = false;
  int64_t runs = 0, warmup_runs = 0;
  std::optional<int64_t> peak_memory_bytes;
  std::vector<double> samples;
  std::vector<BenchmarkWindow> windows;
  std::optional<BenchmarkReadings> clock_mhz, temperature_c;
  std::optional<double> clock_limit_mhz;
  std::vector<BenchmarkInput> inputs;
  Report placement;
  std::optional<Report> profile;
  int threads = 0;
  std::string platform;
  int big_cores = 0, little_cores = 0;
};

// Each field is that of a twite_benchmark_options function.
struct BenchmarkOptions {
  std::optional<int64_t> warmup, runs;
  std::optional<double> max_time, duration;  // In seconds.
  std::vector<std::pair<std::string, std::vector<int64_t>>> shapes;
  uint64_t seed = 0;
  bool profile = false;
  // Called after each window. What it throws ends the benchmark, and comes out of it unchanged.
  std::function<Next(const BenchmarkWindow&)> callback;
  const CancelToken* cancel_token = nullptr;
};

namespace detail {

// All but the callback.
inline Owned<twite_benchmark_options> make_options(const BenchmarkOptions& options) {
  auto owned = create(twite_benchmark_options_create, twite_benchmark_options_destroy);
  twite_benchmark_options* made = owned.get();
  if (options.warmup) check(twite_benchmark_options_set_warmup(made, *options.warmup));
  if (options.runs) check(twite_benchmark_options_set_runs(made, *options.runs));
  if (options.max_time) check(twite_benchmark_options_set_max_time(made, *options.max_time));
  if (options.duration) check(twite_benchmark_options_set_duration(made, *options.duration));
  for (const auto& [name, shape] : options.shapes) {
    check(twite_benchmark_options_set_shape(made, c_string(name), shape.data(), shape.size()));
  }
  check(twite_benchmark_options_set_seed(made, options.seed));
  check(twite_benchmark_options_set_profile(made, options.profile ? 1 : 0));
  if (options.cancel_token) {
    check(twite_benchmark_options_set_cancel_token(made, options.cancel_token->handle()));
  }
  return owned;
}

inline std::optional<double> if_known(double figure) {
  return std::isnan(figure) ? std::nullopt : std::optional<double>(figure);
}

inline BenchmarkWindow copy_window(const twite_benchmark_window& window) {
  return {window.start_seconds, window.runs, window.median_seconds, if_known(window.clock_mhz),
          if_known(window.temperature_c)};
}

inline std::optional<BenchmarkReadings> copy_readings(const twite_benchmark_readings* readings) {
  if (!readings) return std::nullopt;
  return BenchmarkReadings{readings->first, readings->last, readings->min, readings->max};
}

inline std::vector<BenchmarkInput> copy_inputs(const twite_benchmark_input* const* inputs,
                                               size_t count) {
  std::vector<BenchmarkInput> copies;
  for (const twite_benchmark_input* input : Span(inputs, count)) {
    copies.push_back({input->name, static_cast<DType>(input->dtype),
                      Span(input->shape, input->rank).to_vector(), input->values});
  }
  return copies;
}

inline BenchmarkResult copy_result(const twite_benchmark* benchmark) {
  const twite_benchmark_info* info = nullptr;
  check(twite_benchmark_get_info(benchmark, &info));
  BenchmarkResult copy;
  copy.load_seconds = if_known(info->load_seconds);
  copy.first_run_seconds = info->first_run_seconds;
  copy.min_seconds = info->min_seconds;
  copy.median_seconds = info->median_seconds;
  copy.mean_seconds = info->mean_seconds;
  copy.p90_seconds = info->p90_seconds;
  copy.p99_seconds = info->p99_seconds;
  copy.max_seconds = info->max_seconds;
  copy.uncertainty = if_known(info->uncertainty);
  copy.slowdown = if_known(info->slowdown);
  copy.stable = info->stable != 0;
  copy.runs = info->runs;
  copy.warmup_runs = info->warmup_runs;
  if (info->peak_memory_bytes >= 0) copy.peak_memory_bytes = info->peak_memory_bytes;
  copy.samples = Span(info->samples, info->sample_count).to_vector();
  for (const twite_benchmark_window* window : Span(info->windows, info->window_count)) {
    copy.windows.push_back(copy_window(*window));
  }
  copy.clock_mhz = copy_readings(info->clock_mhz);
  copy.temperature_c = copy_readings(info->temperature_c);
  copy.clock_limit_mhz = if_known(info->clock_limit_mhz);
  copy.inputs = copy_inputs(info->inputs, info->input_count);
  copy.placement = copy_report(info->placement);
  if (info->profile) copy.profile = copy_report(info->profile);
  copy.threads = info->threads;
  copy.platform = info->platform;
  copy.big_cores = info->big_cores;
  copy.little_cores = info->little_cores;
  return copy;
}

// Carries a callback through the C interface, and its exception around it.
struct WindowRelay {
  std::function<Next(const BenchmarkWindow&)> callback;
  std::exception_ptr failure;

  static int32_t call(const twite_benchmark_window* window, void* user_data) noexcept {
    auto& relay = *static_cast<WindowRelay*>(user_data);
    try {
      return relay.callback(copy_window(*window)) == Next::kStop ? 1 : 0;
    } catch (...) {
      relay.failure = std::current_exception();
      return 1;
    }
  }
};

}  // namespace detail

// See twite_benchmark.
//
//   Benchmark benchmark;
//   const Model model = Model::load("net.onnx");
//   benchmark.end_load();
//   const double seconds = benchmark.run(model).median_seconds;
class Benchmark {
 public:
  explicit Benchmark(const BenchmarkOptions& options = {})
      : relay_(new detail::WindowRelay{options.callback, nullptr}),
        handle_(nullptr, twite_benchmark_destroy) {
    const auto made = detail::make_options(options);
    if (options.callback) {
      detail::check(twite_benchmark_options_set_callback(made.get(), detail::WindowRelay::call,
                                                         relay_.get()));
    }
    twite_benchmark* benchmark = nullptr;
    detail::check(twite_benchmark_create(made.get(), &benchmark));
    handle_.reset(benchmark);
  }

  void end_load() { detail::check(twite_benchmark_end_load(handle())); }

  // What is not among the inputs, or the targets, gets seeded values.
  BenchmarkResult run(const Model& model, const Tensors& inputs = {}, Tensors* outputs = nullptr) {
    return finish(twite_benchmark_run(handle(), model.handle(), inputs.handle(),
                                      outputs ? outputs->handle() : nullptr));
  }
  BenchmarkResult train(Trainer& trainer, const Tensors& inputs = {}, const Tensors& targets = {}) {
    return finish(
        twite_benchmark_train(handle(), trainer.handle(), inputs.handle(), targets.handle()));
  }

  twite_benchmark* handle() const { return handle_.get(); }

 private:
  BenchmarkResult finish(twite_status status) {
    if (relay_->failure) std::rethrow_exception(std::exchange(relay_->failure, nullptr));
    detail::check(status);
    return detail::copy_result(handle());
  }

  std::unique_ptr<detail::WindowRelay> relay_;
  detail::Owned<twite_benchmark> handle_;
};

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_BENCHMARK_HPP

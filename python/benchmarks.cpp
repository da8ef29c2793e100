// Timing a model.

#include "native.h"

namespace twite_python {
namespace {

twite::BenchmarkOptions to_benchmark_options(const nb::dict& given) {
  twite::BenchmarkOptions options;
  options.warmup = nb::cast<std::optional<int64_t>>(given["warmup"]);
  options.runs = nb::cast<std::optional<int64_t>>(given["runs"]);
  options.max_time = nb::cast<std::optional<double>>(given["max_time"]);
  options.duration = nb::cast<std::optional<double>>(given["duration"]);
  options.seed = nb::cast<uint64_t>(given["seed"]);
  options.profile = nb::cast<bool>(given["profile"]);
  options.shapes = to_shapes(given["shapes"]);
  return options;
}

nb::tuple describe_window(const twite::BenchmarkWindow& window) {
  return nb::make_tuple(window.start_seconds, window.runs, window.median_seconds, window.clock_mhz,
                        window.temperature_c);
}

nb::object describe_readings(const std::optional<twite::BenchmarkReadings>& all) {
  return all ? nb::object(nb::make_tuple(all->first, all->last, all->min, all->max)) : nb::none();
}

// By the field names of Benchmark in _benchmark.py.
nb::dict describe_benchmark(const twite::BenchmarkResult& result) {
  const auto same = [](auto number) { return number; };
  nb::dict fields;
  fields["load_seconds"] = result.load_seconds;
  fields["first_run_seconds"] = result.first_run_seconds;
  fields["min_seconds"] = result.min_seconds;
  fields["median_seconds"] = result.median_seconds;
  fields["mean_seconds"] = result.mean_seconds;
  fields["p90_seconds"] = result.p90_seconds;
  fields["p99_seconds"] = result.p99_seconds;
  fields["max_seconds"] = result.max_seconds;
  fields["uncertainty"] = result.uncertainty;
  fields["stable"] = result.stable;
  fields["runs"] = result.runs;
  fields["warmup_runs"] = result.warmup_runs;
  fields["peak_memory_bytes"] = result.peak_memory_bytes;
  fields["threads"] = result.threads;
  fields["slowdown"] = result.slowdown;
  fields["clock_mhz"] = describe_readings(result.clock_mhz);
  fields["clock_limit_mhz"] = result.clock_limit_mhz;
  fields["temperature_c"] = describe_readings(result.temperature_c);
  fields["inputs"] = to_tuple(result.inputs, describe_seeded);
  fields["samples"] = to_tuple(result.samples, same);
  fields["windows"] = to_tuple(result.windows, describe_window);
  fields["placement"] = describe_report(result.placement);
  fields["profile"] = result.profile ? nb::object(describe_report(*result.profile)) : nb::none();
  return fields;
}

// `load` gives the model and any trainer, and `bind` then the inputs and the targets.
nb::dict benchmark(const nb::callable& load, const nb::callable& bind, const nb::dict& given,
                   const nb::callable& callback, std::optional<double> timeout,
                   Canceller* canceller) {
  twite::CancelToken token;
  if (timeout) token.set_timeout(*timeout);
  const Canceller::Tie tie(canceller, token);
  twite::BenchmarkOptions options = to_benchmark_options(given);
  options.cancel_token = &token;
  options.callback = [&](const twite::BenchmarkWindow& window) {
    bool goes_on = true;
    with_gil([&] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      goes_on = nb::cast<bool>(callback(describe_window(window)));
    });
    return goes_on ? twite::Next::kContinue : twite::Next::kStop;
  };
  twite::Benchmark measurement(options);
  const auto loaded = nb::cast<nb::tuple>(load());
  if (nb::cast<bool>(given["loads"])) measurement.end_load();
  const auto arrays = nb::cast<nb::tuple>(bind());
  const Inputs inputs(nb::cast<nb::dict>(arrays[0]));
  const Inputs targets(nb::cast<nb::dict>(arrays[1]));
  if (loaded[1].is_none()) {
    return describe_benchmark(nb::cast<Model&>(loaded[0]).call_under(
        token,
        [&](const twite::Model& model) { return measurement.run(model, inputs.tensors()); }));
  }
  return describe_benchmark(
      nb::cast<Trainer&>(loaded[1]).call_under(token, [&](twite::Trainer& trainer) {
        return measurement.train(trainer, inputs.tensors(), targets.tensors());
      }));
}

}  // namespace

NamedShapes to_shapes(nb::handle by_name) {
  NamedShapes shapes;
  for (const auto [name, sizes] : nb::cast<nb::dict>(by_name)) {
    std::vector<int64_t> shape;
    for (const nb::handle size : sizes) shape.push_back(nb::cast<int64_t>(size));
    shapes.emplace_back(from_name(name), std::move(shape));
  }
  return shapes;
}

nb::tuple describe_seeded(const twite::BenchmarkInput& input) {
  return nb::make_tuple(to_name(input.name.c_str()), twite::name_of(input.dtype),
                        to_tuple(input.shape, [](int64_t size) { return size; }), input.values);
}

void define_benchmarks(nb::module_& module) {
  module.def("benchmark", &benchmark, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none());
}

}  // namespace twite_python

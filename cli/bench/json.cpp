// What `twite bench` writes for programs. docs/cli.md specifies the JSON, which people store.

#include <algorithm>
#include <cmath>

#include "bench/bench.h"
#include "json_values.h"

namespace twite::cli {
namespace {

// It rises when a key goes, or changes its meaning.
constexpr int kBenchFormat = 1;

// The clock counts nanoseconds, so further digits would be noise.
double to_ms(double seconds) { return std::round(seconds * 1e9) / 1e6; }

template <typename T>
void put_if_known(Json& object, const char* key, const std::optional<T>& value) {
  if (value) object[key] = *value;
}

Json versioned() { return {{"version", version()}, {"format_version", kBenchFormat}}; }

Json peak_list(const std::vector<Peak>& peaks) {
  Json list = Json::array();
  for (const Peak& peak : peaks) {
    list.push_back({{"isa", peak.isa}, {"precision", peak.precision}, {"gops", peak.gops}});
  }
  return list;
}

Json placement_summary(Backend requested, const Report& placement) {
  constexpr const char* kBackends[] = {"cpu", "reference", "vulkan", "nnapi", "auto"};
  Json json = {{"requested", kBackends[static_cast<size_t>(requested)]},
               {"backend", placement.backend},
               {"steps", Json::object()},
               {"precisions", Json::object()}};
  const auto count = [&](const char* table, const std::string& key) {
    json[table][key] = json[table].value(key, 0) + 1;
  };
  std::vector<std::string> reasons;
  for (const Step& step : placement.steps) {
    count("steps", step.backend);
    count("precisions", step.precision);
    if (!step.fallback || step.fallback == placement.fallback) continue;
    if (std::ranges::count(reasons, *step.fallback) == 0) reasons.push_back(*step.fallback);
  }
  if (placement.device) json["device"] = placement.device->name;
  put_if_known(json, "fallback", placement.fallback);
  if (!reasons.empty()) json["step_fallbacks"] = reasons;
  put_if_known(json, "choice", placement.choice);
  return json;
}

void put_readings(Json& object, const char* key, const std::optional<BenchmarkReadings>& all) {
  if (!all) return;
  object[key] = {{"first", all->first}, {"last", all->last}, {"min", all->min}, {"max", all->max}};
}

void put_tensors(Json& json, const BenchFindings& findings) {
  Json outputs = Json::array();
  for (const TensorView output : findings.outputs) {
    Json entry = {{"name", output.name()},
                  {"dtype", name_of(output.dtype())},
                  {"shape", output.shape().to_vector()}};
    if (!findings.output_files.empty()) entry["file"] = findings.output_files[outputs.size()];
    outputs.push_back(entry);
  }
  json["inputs"] = inputs_to_json(findings.result.inputs);
  json["outputs"] = outputs;
}

Json timeline_of(const std::vector<BenchmarkWindow>& windows) {
  Json timeline = Json::array();
  for (const BenchmarkWindow& window : windows) {
    Json entry = {{"start_s", window.start_seconds},
                  {"runs", window.runs},
                  {"median_ms", to_ms(window.median_seconds)}};
    put_if_known(entry, "clock_mhz", window.clock_mhz);
    put_if_known(entry, "temperature_c", window.temperature_c);
    timeline.push_back(entry);
  }
  return timeline;
}

Json step_list(const Report& profile, const BenchFindings& findings) {
  double total = 0;
  for (const Step& step : profile.steps) total += step.seconds;
  Json steps = Json::array();
  for (const Step& step : profile.steps) {
    Json entry = {{"name", step.name},           {"op", step.op},
                  {"backend", step.backend},     {"kernel", step.kernel},
                  {"precision", step.precision}, {"output", step.output},
                  {"ms", to_ms(step.seconds)},   {"share", total > 0 ? step.seconds / total : 0}};
    if (step.multiply_adds != 0) entry["multiply_adds"] = step.multiply_adds;
    put_if_known(entry, "gops", gops_of(step));
    put_if_known(entry, "share_of_peak",
                 share_of_peak(step, findings.peaks, findings.result.threads));
    steps.push_back(entry);
  }
  return steps;
}

// Chrome's trace event format. Times are whole nanoseconds until they are written, since slices of
// one track must not overlap, even by rounding.
class TraceEvents {
 public:
  void name_track(int track, const char* kind, const std::string& name) {
    add("M", track, kind, 0)["args"] = {{"name", name}};
  }

  // Gives its end.
  int64_t add_slice(int track, const std::string& name, int64_t start, double seconds,
                    const Json& details = Json::object()) {
    const int64_t length = std::llround(seconds * 1e9);
    Json& event = add("X", track, name, start);
    event["dur"] = static_cast<double>(std::max<int64_t>(length - 1, 0)) / 1e3;
    event["args"] = details;
    return start + length;
  }

  void add_counter(const char* name, const char* unit, int64_t time, std::optional<double> value) {
    if (value) add("C", 0, name, time)["args"] = {{unit, *value}};
  }

  std::string text() const { return json_text({{"traceEvents", events_}}, -1); }

 private:
  Json& add(const char* phase, int track, const std::string& name, int64_t time) {
    events_.push_back({{"ph", phase},
                       {"name", name},
                       {"pid", 1},
                       {"tid", track},
                       {"ts", static_cast<double>(time) / 1e3}});
    return events_.back();
  }

  Json events_ = Json::array();
};

}  // namespace

std::string findings_to_json(const BenchArguments& arguments, const BenchFindings& findings) {
  const BenchmarkResult& result = findings.result;
  Json json = versioned();
  json["model"] = arguments.model.text();
  json["task"] = arguments.trainer ? "training" : "inference";
  if (result.load_seconds) json["load_ms"] = to_ms(*result.load_seconds);
  json["first_run_ms"] = to_ms(result.first_run_seconds);
  json["min_ms"] = to_ms(result.min_seconds);
  json["median_ms"] = to_ms(result.median_seconds);
  json["mean_ms"] = to_ms(result.mean_seconds);
  json["p90_ms"] = to_ms(result.p90_seconds);
  json["p99_ms"] = to_ms(result.p99_seconds);
  json["max_ms"] = to_ms(result.max_seconds);
  json["runs"] = result.runs;
  json["warmup_runs"] = result.warmup_runs;
  if (result.mean_seconds > 0) json["runs_per_second"] = 1 / result.mean_seconds;
  json["stable"] = result.stable;
  put_if_known(json, "uncertainty", result.uncertainty);
  put_if_known(json, "peak_memory_bytes", result.peak_memory_bytes);
  json["threads"] = result.threads;
  json["seed"] = arguments.benchmark.seed;
  put_tensors(json, findings);
  json["placement"] = placement_summary(arguments.options.backend, result.placement);
  json["system"] = {{"platform", result.platform},
                    {"isa", isa()},
                    {"big_cores", result.big_cores},
                    {"little_cores", result.little_cores}};
  put_readings(json, "clock_mhz", result.clock_mhz);
  if (result.clock_mhz) put_if_known(json["clock_mhz"], "limit", result.clock_limit_mhz);
  put_readings(json, "temperature_c", result.temperature_c);
  if (arguments.sustained) {
    json["timeline"] = timeline_of(result.windows);
    put_if_known(json, "slowdown", result.slowdown);
  }
  if (result.profile) {
    json["profile"] = {{"peaks", peak_list(findings.peaks)},
                       {"steps", step_list(*result.profile, findings)}};
  }
  if (arguments.samples) {
    Json& samples = json["samples_ms"];
    for (const double seconds : result.samples) samples.push_back(to_ms(seconds));
  }
  return json_text(json);
}

std::string failure_to_json(const char* code, const std::string& message) {
  Json json = versioned();
  json["error"] = {{"code", code}, {"message", message}};
  return json_text(json);
}

std::string peaks_to_json(const std::vector<Peak>& peaks) {
  Json json = versioned();
  json["peaks"] = peak_list(peaks);
  return json_text(json);
}

// The steps lie end to end. The windows of a sustained run follow them.
std::string trace_of(const BenchArguments& arguments, const BenchFindings& findings) {
  constexpr int kSteps = 1;
  constexpr int kRuns = 2;
  const BenchmarkResult& result = findings.result;
  TraceEvents trace;
  trace.name_track(kSteps, "process_name", "twite bench " + arguments.model.text());
  trace.name_track(kSteps, "thread_name", "steps, each at its median");
  int64_t time = 0;
  for (const Json& step : step_list(result.profile.value_or(Report()), findings)) {
    const std::string name = step["name"];
    time = trace.add_slice(kSteps, step["op"].get<std::string>() + (name.empty() ? "" : " " + name),
                           time, step["ms"].get<double>() / 1e3, step);
  }
  if (!arguments.sustained) return trace.text();

  trace.name_track(kRuns, "thread_name", "timed runs");
  for (size_t i = 0; i < result.windows.size(); ++i) {
    const BenchmarkWindow& window = result.windows[i];
    const double seconds = i + 1 < result.windows.size()
                               ? result.windows[i + 1].start_seconds - window.start_seconds
                               : window.median_seconds * static_cast<double>(window.runs);
    trace.add_counter("median", "ms", time, to_ms(window.median_seconds));
    time = trace.add_slice(kRuns, std::to_string(window.runs) + " runs", time, seconds);
    trace.add_counter("clock", "MHz", time, window.clock_mhz);
    trace.add_counter("temperature", "C", time, window.temperature_c);
  }
  return trace.text();
}

}  // namespace twite::cli

// What `twite bench` prints for a person.

#include <algorithm>

#include "bench/bench.h"
#include "text.h"

namespace twite::cli {
namespace {

// With three or four digits that count.
std::string in_ms(double seconds) {
  const double ms = seconds * 1e3;
  return format("%.*f ms", ms >= 100 ? 1 : ms >= 1 ? 2 : ms >= 0.1 ? 3 : 4, ms);
}

std::string figure_or_blank(const char* unit, int width, std::optional<double> figure,
                            double scale = 1) {
  return figure ? format("%*.1f%s", width, *figure * scale, unit) : "";
}

std::string describe_runs(const BenchArguments& arguments, const BenchmarkResult& result) {
  std::string text = count_of(static_cast<size_t>(result.runs), arguments.trainer ? "step" : "run");
  text += " after " + std::to_string(result.warmup_runs) + " to warm up";
  if (result.uncertainty) text += format(", within %.1f%%", 100 * *result.uncertainty);
  const bool waited = !arguments.benchmark.runs && !arguments.benchmark.duration;
  return text + (result.stable ? ", stable" : waited ? ", not stable when the time was up" : "");
}

std::string describe_placement(const BenchmarkResult& result) {
  const Report& placement = result.placement;
  const auto there = std::ranges::count(placement.steps, placement.backend, &Step::backend);
  std::string text = count_of(static_cast<size_t>(there), "step") + " on " + placement.backend;
  if (placement.device) {
    text += " (" + printable(placement.device->name) + ") and " +
            std::to_string(std::ssize(placement.steps) - there) + " on cpu";
  }
  if (placement.backend != "reference") text += " (" + isa() + ")";
  return text + ", " + count_of(static_cast<size_t>(result.threads), "thread");
}

std::string describe_readings(const BenchmarkReadings& all, const char* unit) {
  return format("%.0f %s at first, %.0f at last, from %.0f to %.0f", all.first, unit, all.last,
                all.min, all.max);
}

void print_steps(const Report& profile, const BenchFindings& findings) {
  double total = 0;
  for (const Step& step : profile.steps) total += step.seconds;
  Rows rows = {{"step", "       ms", " share", "  GOP/s", "of peak", "backend", "op", "kernel",
                "precision", "output", "node"}};
  for (const Step& step : profile.steps) {
    const auto share = share_of_peak(step, findings.peaks, findings.result.threads);
    rows.push_back({format("%4zu", rows.size() - 1), format("%9.3f", step.seconds * 1e3),
                    format("%5.1f%%", total > 0 ? 100 * step.seconds / total : 0),
                    figure_or_blank("", 7, gops_of(step)), figure_or_blank("%", 6, share, 100),
                    step.backend, step.op, step.kernel, step.precision, step.output, step.name});
  }
  print_section("steps, " + in_ms(total) + " in all", rows);
  if (findings.peaks.empty()) return;
  print_line("");
  print_peaks(findings.peaks);
}

}  // namespace

void print_window(const BenchmarkWindow& window) {
  std::string line =
      format("%7.1f s  %12s", window.start_seconds, in_ms(window.median_seconds).c_str());
  if (window.clock_mhz) line += format("  %5.0f MHz", *window.clock_mhz);
  print_line(line + figure_or_blank(" C", 7, window.temperature_c));
  std::fflush(stdout);
}

void print_findings(const BenchArguments& arguments, const BenchFindings& findings) {
  const BenchmarkResult& result = findings.result;
  Rows rows;
  for (const BenchmarkInput& input : result.inputs) {
    rows.push_back({rows.empty() ? "inputs" : "",
                    input.name + ": " + describe(input.dtype, input.shape) + ", " + input.values});
  }
  rows.push_back({"placement", describe_placement(result)});
  if (const auto& choice = result.placement.choice) rows.push_back({"", *choice});
  if (result.load_seconds) rows.push_back({"load", in_ms(*result.load_seconds)});
  rows.push_back({arguments.trainer ? "first step" : "first run", in_ms(result.first_run_seconds)});
  rows.push_back({"minimum", in_ms(result.min_seconds)});
  rows.push_back(
      {"median", in_ms(result.median_seconds) + ", of " + describe_runs(arguments, result)});
  rows.push_back({"p90", in_ms(result.p90_seconds)});
  rows.push_back({"p99", in_ms(result.p99_seconds)});
  rows.push_back({"throughput", format("%.1f a second", 1 / result.mean_seconds)});
  if (const auto& bytes = result.peak_memory_bytes) {
    rows.push_back({"peak memory", format("%.1f MB", static_cast<double>(*bytes) / 1e6)});
  }
  if (result.clock_mhz) {
    std::string clock = describe_readings(*result.clock_mhz, "MHz");
    if (result.clock_limit_mhz) clock += format("; the limit is %.0f", *result.clock_limit_mhz);
    rows.push_back({"clock", clock});
  }
  if (result.temperature_c) {
    rows.push_back({"temperature", describe_readings(*result.temperature_c, "C")});
  }
  if (arguments.sustained && result.slowdown) {
    rows.push_back({"sustained", format("a run at the end takes %.2f times as long as at the start",
                                        *result.slowdown)});
  }
  if (arguments.output_folder) rows.push_back({"outputs", "in " + *arguments.output_folder});
  if (arguments.trace) rows.push_back({"trace", *arguments.trace + ", for ui.perfetto.dev"});
  print_line(printable(arguments.model.text()));
  print_table(rows);
  if (result.profile) print_steps(*result.profile, findings);
}

void print_peaks(const std::vector<Peak>& peaks) {
  if (peaks.empty()) {
    print_line("there is no peak for the tier " + isa());
    return;
  }
  Rows rows;
  for (const Peak& peak : peaks) {
    rows.push_back({peak.isa, peak.precision, format("%7.1f GOP/s", peak.gops)});
  }
  print_line("one core's peak");
  print_table(rows);
}

}  // namespace twite::cli

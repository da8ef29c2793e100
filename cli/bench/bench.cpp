#include "bench/bench.h"

#include "destination.h"
#include "failure.h"
#include "files.h"
#include "input_files.h"
#include "interrupts.h"
#include "npy.h"
#include "placement.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

// The tool's own failures have no code, and a program that reads the JSON needs one.
template <typename Work>
auto with_code(Status code, Work work) {
  try {
    return work();
  } catch (const Failure& failure) {
    throw Error(code, failure.what());
  }
}

void check_destinations(const BenchArguments& arguments) {
  if (arguments.output_folder) create_folder(*arguments.output_folder);
  if (!arguments.trace) return;
  std::vector<std::string> sources = arguments.model.files();
  for (const std::string& input : arguments.inputs) {
    sources.insert(sources.end(), {input, input.substr(input.find('=') + 1)});
  }
  check_apart(*arguments.trace, sources);
  check_writable(*arguments.trace);
}

// Before the benchmark starts, so that decoding a photo counts for neither time nor memory.
Inputs read_given_inputs(const BenchArguments& arguments, Options options) {
  if (arguments.inputs.empty()) return {};
  options.lazy = true;
  options.backend = Backend::kCpu;
  options.device.clear();
  const Model model = arguments.model.load(options);
  return read_inputs(arguments.inputs, arguments.photo, model.info(), model.inputs());
}

BenchFindings take_measurements(const BenchArguments& arguments) {
  const CancelToken& token = catch_interrupts();
  if (arguments.timeout) {
    detail::check(twite_cancel_token_set_timeout(token.handle(), *arguments.timeout));
  }
  Options loading = arguments.options;
  loading.cancel_token = &token;
  loading.seed = arguments.benchmark.seed;
  loading.lazy = arguments.trainer.has_value();  // A trainer compiles its own plan.
  BenchmarkOptions options = arguments.benchmark;
  options.cancel_token = &token;
  if (arguments.sustained && !arguments.json) {
    options.callback = [](const BenchmarkWindow& window) {
      print_window(window);
      return Next::kContinue;
    };
  }
  with_code(Status::kFile, [&] { check_destinations(arguments); });
  const Inputs inputs =
      with_code(Status::kInvalidInput, [&] { return read_given_inputs(arguments, loading); });
  if (!arguments.json) {
    for (const std::string& note : inputs.notes) print_line(note);
  }

  BenchFindings findings;
  Benchmark benchmark(options);
  const Model model = arguments.model.load(loading);
  std::optional<Trainer> trainer;
  if (arguments.trainer) trainer.emplace(model, *arguments.trainer);
  benchmark.end_load();
  try {
    findings.result = trainer ? benchmark.train(*trainer, inputs.tensors)
                              : benchmark.run(model, inputs.tensors, &findings.outputs);
  } catch (const Error& error) {
    if (error.code() != Status::kInvalidInput) throw;
    throw Error(error.code(), error.what() + std::string("\n  --shape NAME=1x3x224x224 sets the "
                                                         "shape of an input, and -i its values"));
  }
  if (options.profile) findings.peaks = measure_peaks();

  with_code(Status::kFile, [&] {
    if (arguments.output_folder) {
      findings.output_files = write_npy_files(*arguments.output_folder, findings.outputs);
    }
    if (arguments.trace) write_file(*arguments.trace, {trace_of(arguments, findings)});
  });
  return findings;
}

}  // namespace

void bench_command(const BenchArguments& arguments) {
  try {
    const BenchFindings findings = take_measurements(arguments);
    warn_of_fallback(findings.result.placement, arguments.options);
    if (arguments.json) {
      print(findings_to_json(arguments, findings));
    } else {
      print_findings(arguments, findings);
    }
  } catch (const Error& error) {
    if (arguments.json) print(failure_to_json(name_of(error.code()), error.what()));
    throw;
  } catch (const std::bad_alloc&) {
    if (arguments.json) print(failure_to_json(name_of(Status::kOutOfMemory), "out of memory"));
    throw;
  }
}

void peak_command(bool json) {
  const std::vector<Peak> peaks = measure_peaks();
  if (json) {
    print(peaks_to_json(peaks));
  } else {
    print_peaks(peaks);
  }
}

}  // namespace twite::cli

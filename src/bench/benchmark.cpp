#include "bench/benchmark.h"

#include "base/error.h"
#include "bench/statistics.h"

namespace twite::bench {

// What inference and training differ in.
struct Benchmark::Task {
  FunctionRef<Batch(int64_t id_bound)> prepare;
  FunctionRef<void(const Batch&, Report* profile)> run;
  const Model* model;  // Null for a trainer.
  int threads;
};

namespace {

double seconds_from(int64_t start) { return static_cast<double>(now_ns() - start) * 1e-9; }

// The system's own peak is exact, but may date from before the load. Then the readings must do.
int64_t peak_above(const os::Resident& before, const os::Resident& loaded,
                   const os::Resident& running) {
  if (before.now == 0 || loaded.now == 0) return -1;
  const int64_t peak =
      running.peak > before.peak ? running.peak : std::max(loaded.now, running.now);
  return std::max<int64_t>(peak - before.now, 0);
}

// One run's steps are easily disturbed, so each gets its median over several.
Report median_profile(FunctionRef<void(Report*)> run) {
  constexpr size_t kMostRuns = 15;
  constexpr double kMostSeconds = 1;
  Report report;
  std::vector<double> times;  // Step after step, with room for all runs of each.
  size_t runs = 0;
  for (const int64_t start = now_ns();
       runs == 0 || (runs < kMostRuns && seconds_from(start) < kMostSeconds); ++runs) {
    report = {};
    run(&report);
    if (times.size() != kMostRuns * report.steps.size()) runs = 0;  // It has fallen back.
    times.resize(kMostRuns * report.steps.size());
    for (size_t i = 0; i < report.steps.size(); ++i) {
      times[(i * kMostRuns) + runs] = report.steps[i].seconds;
    }
  }
  for (size_t i = 0; i < report.steps.size(); ++i) {
    report.steps[i].seconds = Distribution({&times[i * kMostRuns], runs}).median();
  }
  return report;
}

Options consistent(Options options) {
  if (options.rule.max_time && (options.rule.runs || options.rule.duration)) {
    fail(Code::kInvalidArgument,
         "a max time limits the wait for a stable figure, so it cannot go with a number of runs "
         "or a duration");
  }
  return options;
}

}  // namespace

Benchmark::Benchmark(Options options)
    : options_(consistent(std::move(options))), before_(os::resident_memory()), start_(now_ns()) {}

void Benchmark::end_load() {
  load_ = seconds_from(start_);
  loaded_ = os::resident_memory();
}

Measurement Benchmark::measure(const Task& task, GoesOn goes_on) const {
  Measurement result;
  result.load = load_;
  result.threads = task.threads;
  Batch batch;
  // A table may have few rows. A refused attempt counts, since it did the first run's setting up.
  for (const int64_t id_bound : {Recipe::kUsualBound, int64_t{2}, int64_t{1}}) {
    batch = task.prepare(id_bound);
    const int64_t start = now_ns();
    try {
      task.run(batch, nullptr);
      result.first_run += seconds_from(start);
      break;
    } catch (const Failure& failure) {
      if (failure.code() != Code::kInvalidInput || !batch.has_indices || id_bound == 1) throw;
      result.first_run += seconds_from(start);
    }
  }
  if (task.model != nullptr) task.model->await_backend(options_.token.get());

  const os::Sensors sensors;
  result.clock_limit_mhz = sensors.clock_limit_mhz();
  // Before the samples take memory of their own.
  const auto warmed = [&] {
    result.peak_memory = peak_above(before_, loaded_, os::resident_memory());
  };
  result.timing = time_runs(
      {[] { return now_ns(); }, [&] { task.run(batch, nullptr); }, warmed, goes_on, sensors},
      options_.rule, result.first_run);

  const auto profile = [&](Report* report) { task.run(batch, report); };
  if (options_.profile) result.profile = median_profile(profile);
  if (task.model != nullptr) {
    result.placement = task.model->placement();
  } else {
    profile(&result.placement);  // A trainer has no other account of its steps.
  }
  result.inputs = std::move(batch.notes);
  return result;
}

Measurement Benchmark::run(const Model& model, const TensorList& given, TensorList& outputs,
                           GoesOn goes_on) const {
  if (&given == &outputs) {
    fail(Code::kInvalidArgument, "the inputs and the outputs must be two different lists");
  }
  Recipe recipe{given, options_.shapes, options_.seed};
  // A state knows how to start a decoder's caches, and whatever goes with them.
  std::span<const Spec> inputs = model.description().inputs;

  std::unique_ptr<State> state;
  if (leaves_caches_to_a_state(model.description(), recipe)) {
    state = model.new_state();
    inputs = state->wiring().inputs;
  }
  const auto prepare = [&](int64_t id_bound) {
    recipe.id_bound = id_bound;
    return make_inputs(inputs, recipe);
  };
  const auto run_once = [&](const Batch& batch, Report* profile) {
    if (state) state->reset();
    model.run(batch.inputs, outputs, options_.token.get(), profile, state.get());
  };
  return measure({prepare, run_once, &model, thread_count(model.source().options)}, goes_on);
}

Measurement Benchmark::train(train::Trainer& trainer, const TensorList& given,
                             const TensorList& targets, GoesOn goes_on) const {
  const CancelToken* token = options_.token.get();
  const auto prepare = [&](int64_t id_bound) {
    Batch batch = make_inputs(trainer.subject().description().inputs,
                              {given, options_.shapes, options_.seed, id_bound});
    add_targets(batch, trainer, targets, options_.seed, token);
    return batch;
  };
  const auto step = [&](const Batch& batch, Report* profile) {
    trainer.step({batch.inputs, &batch.targets, token, profile});
  };
  return measure({prepare, step, nullptr, trainer.subject().threads}, goes_on);
}

}  // namespace twite::bench

// One measurement of a model or a trainer. c/benchmark.h has the contract.
#pragma once

#include "bench/seeded.h"
#include "bench/timing.h"

namespace twite::bench {

struct Options {
  StoppingRule rule;
  std::vector<ChosenShape> shapes;
  uint64_t seed = 0;
  bool profile = false;
  std::shared_ptr<const CancelToken> token;
};

struct Measurement {
  double load = NAN;
  double first_run = 0;
  int64_t peak_memory = -1;
  double clock_limit_mhz = NAN;
  int threads = 0;
  Timing timing;
  std::vector<InputNote> inputs;
  Report placement;
  std::optional<Report> profile;
};

class Benchmark {
 public:
  using GoesOn = FunctionRef<bool(const Window&)>;

  // Fails with kInvalidArgument for options that contradict each other.
  explicit Benchmark(Options options);

  void end_load();

  Measurement run(const Model& model, const TensorList& given, TensorList& outputs,
                  GoesOn goes_on) const;
  Measurement train(train::Trainer& trainer, const TensorList& given, const TensorList& targets,
                    GoesOn goes_on) const;

 private:
  struct Task;
  Measurement measure(const Task& task, GoesOn goes_on) const;

  const Options options_;
  const os::Resident before_;
  const int64_t start_;
  double load_ = NAN;
  os::Resident loaded_;
};

}  // namespace twite::bench

#include "train/epochs.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "failure.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

using Clock = std::chrono::steady_clock;

// On a terminal, one line that is written over and over. Elsewhere, a line for each epoch.
class StatusLine {
 public:
  StatusLine() = default;
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() {
    if (width_ > 0) std::fputc('\n', stdout);
    std::fflush(stdout);
  }

  bool wants_update() const {
    return terminal_ && Clock::now() - shown_ >= std::chrono::milliseconds(100);
  }

  void show(const std::string& text) {
    if (terminal_) {
      width_ = std::max(width_, static_cast<int>(text.size()));
      print(format("\r%-*s", width_, text.c_str()));
      shown_ = Clock::now();
    } else {
      print_line(text);
    }
    std::fflush(stdout);
  }

 private:
  bool terminal_ = is_terminal(stdout);
  int width_ = 0;
  Clock::time_point shown_;
};

Span<const size_t> slice_of(const Indices& indices, size_t start, size_t most) {
  return {indices.data() + start, std::min(most, indices.size() - start)};
}

// "loss 0.25, accuracy 91.0%"
std::string measure(Trainer& trainer, const Examples& examples, const FitOptions& options) {
  const size_t part_size = examples.part_size(static_cast<size_t>(options.batch_size));
  Evaluation mean;
  for (size_t start = 0; start < examples.chosen.size(); start += part_size) {
    const Span<const size_t> some = slice_of(examples.chosen, start, part_size);
    const Part part(*examples.feeds, some);
    const Evaluation result = trainer.evaluate(part.inputs, part.targets, options);
    const double share =
        static_cast<double>(some.size()) / static_cast<double>(examples.chosen.size());
    mean.loss += share * result.loss;
    mean.accuracy += share * result.accuracy;
  }
  return format("loss %.4g", mean.loss) +
         (std::isnan(mean.accuracy) ? "" : format(", accuracy %.1f%%", 100 * mean.accuracy));
}

// Examples that are too many to convert at once are dealt into parts anew for each epoch. To the
// trainer a part is an epoch, so its count of those is all that a checkpoint needs to hold.
class Loop {
 public:
  Loop(Trainer& trainer, const Course& course, const CancelToken& token)
      : trainer_(trainer),
        course_(course),
        part_size_(course.training.part_size(course.batch_size)),
        parts_(static_cast<int64_t>((course.training.chosen.size() - 1) / part_size_ + 1)) {
    options_.batch_size = static_cast<int64_t>(course.batch_size);
    options_.cancel_token = &token;
  }

  int64_t epochs_done() const { return trainer_.epochs() / parts_; }
  std::string measure_on(const Examples& examples) { return measure(trainer_, examples, options_); }

  void run_epoch(StatusLine& line) {
    const int64_t epoch = epochs_done() + 1;
    const std::string heading =
        "epoch " + std::to_string(epoch) + '/' + std::to_string(course_.epochs);
    Indices order = course_.training.chosen;
    if (parts_ > 1) shuffle(order, course_.seed, static_cast<uint64_t>(epoch));
    double sum = 0;
    double seen = 0;
    for (int64_t index = trainer_.epochs() % parts_; index < parts_; ++index) {
      const size_t start = static_cast<size_t>(index) * part_size_;
      const Span<const size_t> some = slice_of(order, start, part_size_);
      if (parts_ > 1 || !part_) part_.emplace(*course_.training.feeds, some);
      FitOptions options = options_;
      options.callback = [&](const FitProgress& now) {
        if (!line.wants_update()) return Next::kContinue;
        const auto batch = static_cast<size_t>(now.batch);
        const auto done = static_cast<double>(std::min(batch * course_.batch_size, some.size()));
        line.show(heading +
                  format(" %3zu%%  loss %.4g",
                         100 * (start / course_.batch_size + batch) / course_.batches(),
                         (sum + done * now.mean_loss) / (seen + done)) +
                  validation_);
        return Next::kContinue;
      };
      const auto count = static_cast<double>(some.size());
      sum += count * trainer_.fit(part_->inputs, part_->targets, options);
      seen += count;
    }
    if (parts_ > 1) part_.reset();
    if (course_.validation) validation_ = "  validation " + measure_on(*course_.validation);
    line.show(heading + format("  loss %.4g", sum / seen) + validation_);
  }

  void release() { part_.reset(); }

 private:
  Trainer& trainer_;
  const Course& course_;
  size_t part_size_;
  int64_t parts_;
  FitOptions options_;
  std::optional<Part> part_;
  std::string validation_;  // The latest result.
};

}  // namespace

void run_epochs(Trainer& trainer, const Course& course, const std::string& checkpoint,
                const CancelToken& token) {
  constexpr std::chrono::minutes kBetweenCheckpoints(1);
  Loop loop(trainer, course, token);
  if (loop.epochs_done() > course.epochs) {
    throw Failure("the checkpoint has had " + std::to_string(loop.epochs_done()) +
                  " epochs already: pass at least that many as --epochs");
  }
  if (course.validation) {
    // What is wrong with these should not wait for the end of an epoch.
    const Indices& all = course.validation->chosen;
    loop.measure_on({course.validation->feeds, slice_of(all, 0, course.batch_size).to_vector()});
  }
  Clock::time_point saved = Clock::now();
  for (StatusLine line; loop.epochs_done() < course.epochs;) {
    loop.run_epoch(line);
    if (Clock::now() - saved < kBetweenCheckpoints) continue;
    trainer.save(checkpoint);
    saved = Clock::now();
  }
  loop.release();
  if (!course.validation)
    print_line("on the training examples: " + loop.measure_on(course.training));
}

}  // namespace twite::cli

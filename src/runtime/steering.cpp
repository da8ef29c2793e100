#include "runtime/steering.h"

#include <algorithm>

#include "base/log.h"

namespace twite {
namespace {

constexpr const char* kForked = "an accelerator cannot be used after a fork";
constexpr const char* kGoneBack = "auto has gone back to the cpu";

bool has_usable_offload(const BackendChoice& choice) {
  return choice.offload && choice.offload->forks == process::forks;
}

}  // namespace

Steering::Steering(const Recipe& recipe, const BackendChoice& choice, const CancelToken& closing)
    : recipe_(recipe),
      on_cpu_(recipe, {.backend = choice.backend,
                       .optimizes = choice.optimizes,
                       .precision = choice.precision}),
      offloaded_(has_usable_offload(choice) ? std::make_unique<Variants>(recipe, choice) : nullptr),
      current_(offloaded_ ? offloaded_.get() : &on_cpu_),
      fallback_(choice.fallback),
      lost_to_a_fork_(choice.offload && !offloaded_) {
  if (recipe.options.backend != BackendKind::kAuto) return;
  verdict_ = "auto tries the accelerators in the background, after the first call";
  audition_.emplace(recipe_, closing,
                    [this](std::unique_ptr<Variants> winner, std::string verdict) {
                      conclude(std::move(winner), std::move(verdict));
                    });
}

Variants& Steering::prepared(int threads, const Cancellation& cancellation) {
  for (;;) {
    Variants& variants = current();
    try {
      variants.prepare(threads, cancellation);
      return variants;
    } catch (const DeviceFault& fault) {
      fall_back(fault);
    }
  }
}

void Steering::fall_back(const DeviceFault& fault) {
  // With `auto`, the CPU is as much the caller's choice as any other.
  std::string reason = audition_ ? fault.reason : permit_fallback(recipe_.options, fault.reason);
  {
    const std::lock_guard lock(mutex_);
    if (current_.exchange(&on_cpu_) == &on_cpu_) return;
    fallback_ = std::move(reason);
    if (audition_) verdict_ = kGoneBack;
  }
  offloaded_->forget();
  log_line(Severity::kWarning, [&] { return str("a model moves to the cpu: ", fault.reason); });
}

void Steering::demand_finite(std::span<const TensorView> inputs, const TensorList& outputs) const {
  if (!audition_ || !audition_->sample_was_finite()) return;
  if (std::ranges::all_of(outputs.entries(), is_finite, &TensorList::Entry::tensor)) return;
  if (!std::ranges::all_of(inputs, is_finite)) return;
  throw DeviceFault{"the accelerator gave a NaN or an infinity for finite inputs"};
}

void Steering::permit_fork() const {
  if (!audition_ && offloaded_) permit_fallback(recipe_.options, kForked);
}

void Steering::disown() {
  const bool was_choosing = audition_ && audition_->disown();
  // It also keeps the accelerator from being freed with the model's choice of backend.
  [[maybe_unused]] const Variants* parents = offloaded_.release();
  if (current_.exchange(&on_cpu_) != &on_cpu_ || was_choosing) lost_to_a_fork_ = true;
}

void Steering::conclude(std::unique_ptr<Variants> winner, std::string verdict) {
  log_line(Severity::kInfo, [&] { return verdict; });
  const std::lock_guard lock(mutex_);
  verdict_ = std::move(verdict);
  if (!winner) {
    fallback_ = verdict_;
    return;
  }
  offloaded_ = std::move(winner);
  current_ = offloaded_.get();
  on_cpu_.forget();
}

void Steering::await_choice(const Cancellation& cancellation) const {
  if (audition_) audition_->await(cancellation);
}

Report Steering::placement_of(const Variants& variants, const Variant* variant) const {
  Report report = variants.placement_of(variant);
  const std::lock_guard lock(mutex_);
  report.choice = lost_to_a_fork_ && audition_ ? kGoneBack : verdict_;
  if (&variants == &on_cpu_) report.set_fallback(lost_to_a_fork_ ? kForked : fallback_);
  return report;
}

}  // namespace twite

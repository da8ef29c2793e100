// Decides whether a model's calls go to the programs for the CPU, or to those for an accelerator.
//
// That changes at most twice: when `auto` adopts an accelerator, and when one fails.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/audition.h"
#include "runtime/variants.h"

namespace twite {

// Safe to use from many threads.
class Steering {
 public:
  // What the recipe refers to must outlive it. `closing` stops the work in the background.
  Steering(const Recipe& recipe, const BackendChoice& choice, const CancelToken& closing);

  Variants& current() const { return *current_.load(std::memory_order_acquire); }

  // The current ones, prepared. It falls back if that fails on the device.
  Variants& prepared(int threads, const Cancellation& cancellation);

  // From now on the CPU's are current. Fails instead if the options are strict.
  void fall_back(const DeviceFault& fault);

  // Null unless `auto` has yet to choose, and wants to see the calls.
  Audition* audition() const { return audition_ && audition_->is_open() ? &*audition_ : nullptr; }

  // Returns at once if there has been no call to choose by.
  void await_choice(const Cancellation& cancellation) const;

  Report placement_of(const Variants& variants, const Variant* variant) const;

 private:
  void conclude(std::unique_ptr<Variants> winner, std::string verdict);

  const Recipe recipe_;
  Variants on_cpu_;
  std::unique_ptr<Variants> offloaded_;  // Set once, before it is current.
  std::atomic<Variants*> current_;

  mutable std::mutex mutex_;
  std::string fallback_;
  std::string verdict_;

  mutable std::optional<Audition> audition_;  // Last, since its thread uses the rest.
};

}  // namespace twite

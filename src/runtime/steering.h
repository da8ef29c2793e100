// Decides whether a model's calls go to the programs for the CPU, or to those for an accelerator.
//
// That changes at most twice: when `auto` adopts an accelerator, and when one fails.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/audition.h"
#include "runtime/tensor_list.h"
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

  // After a call that `variants` served. A device that `auto` adopted is not compared again, but
  // this throws DeviceFault if it has turned finite inputs into a NaN or an infinity.
  void inspect(const Variants& variants, std::span<const TensorView> inputs,
               const TensorList& outputs) const {
    if (audition_ && &variants != &on_cpu_) demand_finite(inputs, outputs);
  }

  // In the child of a fork a driver lacks its threads. The first of these fails if the options are
  // strict about one. The second moves to the CPU, and never calls the driver again, not even to
  // free anything.
  void permit_fork() const;
  void disown();
  bool may_use_a_driver() const { return audition_ || offloaded_; }

  // Null unless `auto` has yet to choose, and wants to see the calls.
  Audition* audition() const { return audition_ && audition_->is_open() ? &*audition_ : nullptr; }

  // Returns at once if there has been no call to choose by.
  void await_choice(const Cancellation& cancellation) const;

  Report placement_of(const Variants& variants, const Variant* variant) const;

 private:
  void demand_finite(std::span<const TensorView> inputs, const TensorList& outputs) const;
  void conclude(std::unique_ptr<Variants> winner, std::string verdict);

  const Recipe recipe_;
  Variants on_cpu_;
  std::unique_ptr<Variants> offloaded_;  // Set once, before it is current.
  std::atomic<Variants*> current_;

  mutable std::mutex mutex_;
  std::string fallback_;
  std::string verdict_;
  bool lost_to_a_fork_;                       // It goes before those two.
  mutable std::optional<Audition> audition_;  // Last, since its thread uses the rest.
};

}  // namespace twite

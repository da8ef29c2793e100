// How `auto` chooses. While the CPU answers the calls, a thread tries each hardware device on a
// copy of the first call's inputs. It adopts the fastest that agrees with the CPU and beats it.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "base/os.h"
#include "base/process.h"
#include "runtime/sample.h"

namespace twite {

class Audition {
 public:
  // Gets the programs of the device that won, if one did, and the reasons in words.
  using Conclude = std::function<void(std::unique_ptr<Variants> winner, std::string verdict)>;

  // The first two must outlive it. Destroying it waits for its thread, which `closing` stops.
  Audition(const Recipe& recipe, const CancelToken& closing, Conclude conclude);

  bool is_open() const { return phase_.load(std::memory_order_acquire) != Phase::kOver; }

  // Does `run`, which is a call on the CPU. The first that succeeds gives the sample, and starts
  // the thread. That competes with later calls for the CPU, so their own times count for it too.
  void watch(std::span<const TensorView> inputs, const VariantPtr& variant, int threads,
             FunctionRef<void()> run);

  void await(const Cancellation& cancellation) const;

  // Once it has adopted a device: whether the results that it judged by had no NaN or infinity.
  bool sample_was_finite() const { return sample_was_finite_; }

  // In the child of a fork, which lacks the thread. Gives whether that had work left.
  bool disown();

 private:
  enum class Phase : uint8_t { kWaiting, kSampling, kTrying, kOver };
  class Judge;

  bool take_sample(std::span<const TensorView> inputs, const VariantPtr& variant) noexcept;
  void begin(int threads) noexcept;
  void withdraw() noexcept;
  static void* judge(void* self);

  const Recipe& recipe_;
  const CancelToken& closing_;
  const Conclude conclude_;
  const DeviceOptions wishes_;
  std::atomic<Phase> phase_{Phase::kWaiting};
  std::optional<Sample> sample_;
  std::vector<Dims> shapes_;  // The sample's, which outlast it.
  VariantPtr on_cpu_;
  int threads_ = 1;
  std::atomic<int64_t> best_call_ns_{INT64_MAX};
  bool sample_was_finite_ = false;
  std::optional<process::Work> work_;
  std::unique_ptr<os::Thread> thread_;  // Last, so that it is joined first.
};

}  // namespace twite

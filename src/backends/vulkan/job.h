// Recorded commands, together with all that they use.
//
// A wait may end before the work does, by a cancellation or for lack of patience. The job is then
// neither changed nor destroyed until the device has let go of it.
#pragma once

#include "backends/vulkan/memory.h"

namespace twite::vulkan {

class Job {
 public:
  // The deleter of every job.
  struct Retire {
    void operator()(Job* job) const;
  };
  // Destroys those that were retired while they ran, and have finished since.
  static void free_the_finished();

  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

 protected:
  explicit Job(std::shared_ptr<Device> device);
  virtual ~Job();

  // Waits for what an earlier caller left running. Call it before touching what the job uses.
  void settle(const Patience& patience);

  // Forgets all commands, and begins the first batch.
  void begin_recording();
  // Each batch is submitted alone, so that the device can do other work in between.
  void begin_batch();
  void end_recording();
  VkCommandBuffer commands() const { return batches_.back(); }

  // All later commands, and the host, see all earlier ones' results.
  void full_barrier() const;
  void shader_barrier() const;  // The same, among dispatches alone.
  void copy(const Memory& from, int64_t from_offset, const Memory& to, int64_t to_offset,
            int64_t bytes) const;

  void execute(const Patience& patience);

  const std::shared_ptr<Device> device_;

 private:
  bool is_running();

  TWITE_OWNED(CommandPool) pool_;
  TWITE_OWNED(Fence) fence_;
  // Each batch sets it last. A lost device may signal the fence of work that it has dropped.
  TWITE_OWNED(Event) finished_;
  std::vector<VkCommandBuffer> batches_;
  bool submitted_ = false;
  Job* next_retired_ = nullptr;
};

template <class T>
using JobPtr = std::unique_ptr<T, Job::Retire>;

// Writes into any Memory: directly if the host can reach it, and otherwise through a staging
// buffer.
class Uploader {
 public:
  Uploader(std::shared_ptr<Device> device, const Patience& patience);
  ~Uploader();

  // `offset` counts from the place's beginning.
  void write(const Place& place, int64_t offset, const void* data, int64_t bytes);

 private:
  class Staging;
  std::shared_ptr<Device> device_;
  Patience patience_;
  JobPtr<Staging> staging_;
};

}  // namespace twite::vulkan

#include "backends/vulkan/job.h"

#include <cstring>

#include "backends/driver_thread.h"

namespace twite::vulkan {
namespace {

constexpr const char* kRecordAction = "record its work";

std::atomic<Job*> retired_jobs{nullptr};

}  // namespace

Job::Job(std::shared_ptr<Device> device) : device_(std::move(device)) {
  device_->check(
      fence_.create(device_->handle(), VkFenceCreateInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}),
      kRecordAction);
  device_->check(
      finished_.create(device_->handle(), VkEventCreateInfo{VK_STRUCTURE_TYPE_EVENT_CREATE_INFO}),
      kRecordAction);
}

Job::~Job() = default;

bool Job::is_running() {
  if (!submitted_ || !driver_is_usable()) return false;
  const VkResult result = vk.WaitForFences(device_->handle(), 1, &*fence_, VK_TRUE, 0);
  return result != VK_SUCCESS && result != VK_ERROR_DEVICE_LOST;
}

void Job::Retire::operator()(Job* job) const {
  if (!job->is_running()) {
    delete job;
    return;
  }
  job->next_retired_ = retired_jobs.load();
  while (!retired_jobs.compare_exchange_weak(job->next_retired_, job)) {
  }
}

void Job::free_the_finished() {
  for (Job* job = retired_jobs.exchange(nullptr); job != nullptr;) {
    Retire()(std::exchange(job, job->next_retired_));
  }
}

void Job::settle(const Patience& patience) {
  constexpr uint64_t kPollEveryNs = 5'000'000;
  for (DriverWait wait(patience.nanoseconds); submitted_;) {
    const VkResult result = vk.WaitForFences(device_->handle(), 1, &*fence_, VK_TRUE, kPollEveryNs);
    device_->check(result, "finish its work");
    if (result == VK_SUCCESS) {
      submitted_ = false;
    } else {
      patience.poll();
      if (wait.is_over()) device_->give_up(patience);
    }
  }
}

void Job::begin_recording() {
  batches_.clear();
  const VkCommandPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .queueFamilyIndex = device_->adapter.queue_family};
  device_->check(pool_.create(device_->handle(), info), kRecordAction);
  begin_batch();
}

void Job::begin_batch() {
  if (!batches_.empty()) end_recording();
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = *pool_,
                                         .commandBufferCount = 1};
  device_->check(vk.AllocateCommandBuffers(device_->handle(), &info, &batches_.emplace_back()),
                 kRecordAction);
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  device_->check(vk.BeginCommandBuffer(commands(), &begin), kRecordAction);
}

void Job::end_recording() {
  vk.CmdSetEvent(commands(), *finished_, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  device_->check(vk.EndCommandBuffer(commands()), kRecordAction);
}

void Job::full_barrier() const {
  constexpr VkPipelineStageFlags kStages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  const VkMemoryBarrier barrier{
      VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites,
      kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_HOST_READ_BIT};
  vk.CmdPipelineBarrier(commands(), kStages, kStages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier,
                        0, nullptr, 0, nullptr);
}

void Job::shader_barrier() const {
  constexpr VkPipelineStageFlags kStage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                VK_ACCESS_SHADER_WRITE_BIT,
                                VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  vk.CmdPipelineBarrier(commands(), kStage, kStage, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void Job::copy(const Memory& from, int64_t from_offset, const Memory& to, int64_t to_offset,
               int64_t bytes) const {
  const VkBufferCopy region{static_cast<uint64_t>(from_offset), static_cast<uint64_t>(to_offset),
                            static_cast<uint64_t>(bytes)};
  if (bytes > 0) vk.CmdCopyBuffer(commands(), from.buffer(), to.buffer(), 1, &region);
}

void Job::execute(const Patience& patience) {
  for (VkCommandBuffer batch : batches_) {
    patience.poll();
    device_->check(vk.ResetFences(device_->handle(), 1, &*fence_), "start its work");
    device_->check(vk.ResetEvent(device_->handle(), *finished_), "start its work");
    const VkResult result = device_->submit(batch, *fence_, patience);
    submitted_ = result == VK_SUCCESS || result == VK_ERROR_DEVICE_LOST;  // It may have begun.
    device_->check(result, "start its work");
    settle(patience);
    const VkResult status = vk.GetEventStatus(device_->handle(), *finished_);
    device_->check(status == VK_EVENT_RESET ? VK_ERROR_DEVICE_LOST : status, "finish its work");
  }
}

class Uploader::Staging final : public Job {
 public:
  static constexpr int64_t kBytes = 1 << 20;

  explicit Staging(const std::shared_ptr<Device>& device)
      : Job(device), buffer_(device, kBytes, Memory::Use::kStaging) {}

  void send(const Place& place, int64_t offset, const std::byte* data, int64_t bytes,
            const Patience& patience) {
    settle(patience);
    target_ = place.memory;
    std::memcpy(buffer_.host(), data, static_cast<size_t>(bytes));
    buffer_.flush(0, bytes);
    begin_recording();
    copy(buffer_, 0, *target_, place.offset + offset, bytes);
    full_barrier();
    end_recording();
    execute(patience);
  }

 private:
  Memory buffer_;
  std::shared_ptr<const Memory> target_;
};

Uploader::Uploader(std::shared_ptr<Device> device, const Patience& patience)
    : device_(std::move(device)), patience_(patience) {}

Uploader::~Uploader() = default;

void Uploader::write(const Place& place, int64_t offset, const void* data, int64_t bytes) {
  if (bytes == 0) return;
  if (std::byte* host = place.memory->host()) {
    std::memcpy(host + place.offset + offset, data, static_cast<size_t>(bytes));
    place.memory->flush(place.offset + offset, bytes);
    return;
  }
  if (!staging_) staging_.reset(new Staging(device_));
  for (int64_t done = 0; done < bytes; done += Staging::kBytes) {
    staging_->send(place, offset + done, static_cast<const std::byte*>(data) + done,
                   std::min(Staging::kBytes, bytes - done), patience_);
  }
}

}  // namespace twite::vulkan

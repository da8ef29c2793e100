#include "backends/vulkan/recording.h"

#include <cstring>

#include "backends/vulkan/elements.h"
#include "backends/vulkan/pipelines.h"
#include "base/checked.h"

namespace twite::vulkan {
namespace {

// A system resets a GPU that is busy with one batch for about two seconds, or less on a phone.
// These many multiply-adds take a slow device of each kind a few tenths of a second.
int64_t batch_budget(const Adapter& adapter) {
  return int64_t{1} << (adapter.discrete ? 34 : adapter.traits.software ? 28 : 30);
}

// What the dispatches since the last barrier have touched.
class Hazards {
 public:
  // Whether it must wait for them. They are forgotten then.
  bool add(const Script::Launch& launch) {
    bool found = false;
    for (const Script::Range& range : launch.ranges) {
      for (const Script::Range& earlier : ranges_) {
        found = found || ((range.written || earlier.written) && range.weights == earlier.weights &&
                          range.begin < earlier.end && earlier.begin < range.end);
      }
    }
    found = found || ranges_.size() > 256;  // Keeps the search linear.
    if (found) ranges_.clear();
    ranges_.insert(ranges_.end(), launch.ranges.begin(), launch.ranges.end());
    return found;
  }

 private:
  std::vector<Script::Range> ranges_;
};

}  // namespace

Recording::Recording(const Script& script)
    : Job(script.part.tenancy->device),
      script_(script),
      weights_(script.part.weights),
      arena_(std::make_shared<const Memory>(device_, script.arena_bytes, Memory::Use::kShaders)),
      exchanges_(script.inputs) {
  exchanges_.push_back(
      {DType::kI32, 0, script.reports_offset, kSlotAlignment * std::ssize(script.reports)});
  exchanges_.insert(exchanges_.end(), script.outputs.begin(), script.outputs.end());
  int64_t staging_bytes = 0;
  for (const Script::Exchange& each : exchanges_) {
    staging_offsets_.push_back(staging_bytes);
    staging_bytes += round_up(each.bytes, kSlotAlignment);
    if (each.count > 0) traffic.bytes_moved += static_cast<uint64_t>(each.bytes);
  }
  if (arena_->host() == nullptr) {
    staging_.emplace(device_, std::max(staging_bytes, kSlotAlignment), Memory::Use::kStaging);
  }
}

int64_t Recording::window_offset(size_t exchange) const {
  return staging_ ? staging_offsets_[exchange] : exchanges_[exchange].offset;
}

void Recording::make_pipelines(const Patience& patience) {
  const Tenancy& tenancy = *script_.part.tenancy;
  PipelineMaker maker(device_, tenancy.options.cache_folder, patience);
  while (pipelines_.size() < script_.launches.size()) {
    const Script::Launch& launch = script_.launches[pipelines_.size()];
    pipelines_.push_back(maker.get(*launch.shader, tenancy.traits.half, launch.constants));
  }
  maker.save();
}

void Recording::make_sets() {
  constexpr const char* kAction = "bind a tensor";
  const auto count = static_cast<uint32_t>(script_.launches.size());
  if (count == 0) return;
  const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                  count * static_cast<uint32_t>(kMaxBindings)};
  const VkDescriptorPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                        .maxSets = count,
                                        .poolSizeCount = 1,
                                        .pPoolSizes = &size};
  device_->check(set_pool_.create(device_->handle(), pool), kAction);
  VkDescriptorSetLayout layout = device_->set_layout();
  const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                         *set_pool_, 1, &layout};
  sets_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    device_->check(vk.AllocateDescriptorSets(device_->handle(), &info, &sets_[i]), kAction);
    for (uint32_t binding = 0; binding < kMaxBindings; ++binding) {
      const Script::Range& range = script_.launches[i].ranges[binding];
      const VkDescriptorBufferInfo buffer{
          (range.weights != nullptr ? *range.weights : *arena_).buffer(),
          static_cast<uint64_t>(range.begin), static_cast<uint64_t>(range.end - range.begin)};
      const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                       .dstSet = sets_[i],
                                       .dstBinding = binding,
                                       .descriptorCount = 1,
                                       .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                       .pBufferInfo = &buffer};
      vk.UpdateDescriptorSets(device_->handle(), 1, &write, 0, nullptr);
    }
  }
}

void Recording::fill_arena(const Patience& patience) {
  Uploader(device_, patience)
      .write({arena_}, script_.tables_offset, script_.tables.data(),
             4 * std::ssize(script_.tables));
  if (script_.guests.empty()) return;
  begin_recording();
  for (const Script::Guest& guest : script_.guests) {
    const Place& weight = *weights_[guest.weight];
    copy(*weight.memory, weight.offset, *arena_, guest.offset, weight.bytes);
  }
  full_barrier();
  end_recording();
  execute(patience);
}

void Recording::copy_exchanges(bool inward) const {
  if (!staging_) return;
  const size_t reports = script_.inputs.size();
  for (size_t i = 0; i < exchanges_.size(); ++i) {
    const Script::Exchange& each = exchanges_[i];
    if (inward && i <= reports) copy(*staging_, window_offset(i), *arena_, each.offset, each.bytes);
    if (!inward && i >= reports)
      copy(*arena_, each.offset, *staging_, window_offset(i), each.bytes);
  }
  full_barrier();
}

// In as many pieces as the device's limit on groups and the budget of a batch demand.
void Recording::record_launch(size_t index, int64_t& work) {
  const Script::Launch& launch = script_.launches[index];
  const int64_t budget = batch_budget(device_->adapter);
  std::array<int64_t, 3> most{};
  int64_t room = budget / launch.group_cost;
  for (size_t axis = 0; axis < 3; ++axis) {
    most[axis] = std::clamp<int64_t>(
        room, 1, std::min(launch.groups[axis], device_->adapter.max_groups[axis]));
    room /= most[axis];
  }
  std::vector<uint32_t> pushed = launch.pushed;
  VkPipelineLayout layout = device_->pipeline_layout();
  for (std::array<int64_t, 3> origin{}; origin[2] < launch.groups[2];) {
    std::array<uint32_t, 3> groups{};
    int64_t cost = launch.group_cost;
    for (size_t axis = 0; axis < 3; ++axis) {
      pushed[axis] = static_cast<uint32_t>(origin[axis]);
      groups[axis] =
          static_cast<uint32_t>(std::min(most[axis], launch.groups[axis] - origin[axis]));
      cost *= groups[axis];
    }
    if (work > 0 && work + cost > budget) {
      begin_batch();
      work = 0;
    }
    work += cost;
    vk.CmdBindPipeline(commands(), VK_PIPELINE_BIND_POINT_COMPUTE, *pipelines_[index]->handle);
    vk.CmdBindDescriptorSets(commands(), VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1,
                             &sets_[index], 0, nullptr);
    vk.CmdPushConstants(commands(), layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                        static_cast<uint32_t>(4 * pushed.size()), pushed.data());
    vk.CmdDispatch(commands(), groups[0], groups[1], groups[2]);
    ++traffic.dispatches;
    for (size_t axis = 0; axis < 3; ++axis) {
      origin[axis] += most[axis];
      if (origin[axis] < launch.groups[axis]) break;
      if (axis < 2) origin[axis] = 0;
    }
    // The pieces write different elements, but through one binding, and a checker cannot tell.
    if (origin[2] < launch.groups[2]) shader_barrier();
  }
}

// When timed, no node overlaps the next, and each launch is followed by a timestamp.
void Recording::record(bool timed) {
  const auto launches = static_cast<uint32_t>(script_.launches.size());
  if (timed && !timestamps_) {
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = launches + 1};
    device_->check(timestamps_.create(device_->handle(), info), "time its work");
  }
  const auto stamp = [&](uint32_t query) {
    if (!timed) return;
    vk.CmdWriteTimestamp(commands(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, *timestamps_, query);
  };
  begin_recording();
  if (timed) vk.CmdResetQueryPool(commands(), *timestamps_, 0, launches + 1);
  copy_exchanges(true);
  stamp(0);
  traffic.dispatches = 0;
  Hazards hazards;
  int64_t work = 0;
  for (uint32_t i = 0; i < launches; ++i) {
    if (hazards.add(script_.launches[i]) || timed) shader_barrier();
    // A software device compiles a pipeline when it first runs it, and no wait may be for several.
    if (device_->adapter.traits.software && i > 0 &&
        std::ranges::find(pipelines_, pipelines_[i]) == pipelines_.begin() + i) {
      begin_batch();
      work = 0;
    }
    record_launch(i, work);
    stamp(i + 1);
  }
  full_barrier();
  copy_exchanges(false);
  end_recording();
}

void Recording::read_reports() const {
  const std::byte* next = window().host() + window_offset(script_.inputs.size());
  for (const Script::Report& report : script_.reports) {
    struct {
      int32_t refused, value, overflowed;  // As common.glsl writes them.
    } said{};
    std::memcpy(&said, std::exchange(next, next + kSlotAlignment), sizeof(said));
    if (said.overflowed != 0) {
      throw DeviceFault{str("vulkan holds integers in 32 bits, and a result of ",
                            describe(script_.part.nodes[report.node].node.origin), " needs more")};
    }
    if (said.refused == 0) continue;
    std::string words = report.words;
    const size_t gap = words.find("{}");
    if (gap != std::string::npos) words.replace(gap, 2, str(said.value));
    throw NodeFailure{report.node, std::move(words)};
  }
}

void Recording::read_times() {
  const Adapter& adapter = device_->adapter;
  std::vector<uint64_t> ticks(script_.launches.size() + 1);
  const VkResult result = vk.GetQueryPoolResults(
      device_->handle(), *timestamps_, 0, static_cast<uint32_t>(ticks.size()), 8 * ticks.size(),
      ticks.data(), 8, VK_QUERY_RESULT_64_BIT);
  if (result != VK_SUCCESS) return;
  node_seconds.resize(script_.part.nodes.size());
  for (size_t i = 0; i + 1 < ticks.size(); ++i) {
    const uint64_t passed = (ticks[i + 1] - ticks[i]) & UINT64_MAX >> (64 - adapter.timestamp_bits);
    node_seconds[script_.launches[i].node] +=
        static_cast<double>(passed) * adapter.seconds_per_tick;
  }
}

void Recording::run(const RunContext& context) {
  const Tenancy& tenancy = *script_.part.tenancy;
  const auto poll = [&] {
    const DriverVisit still_usable;
    context.team.poll();
  };
  const Patience patience{tenancy.options.patience_ns, poll};
  settle(patience);
  if (!ready_) {
    make_pipelines(patience);
    make_sets();
    fill_arena(patience);
    ready_ = true;
  }
  const bool timed = context.timed && device_->adapter.timestamp_bits > 0;
  const Commands wanted = timed ? Commands::kTimed : Commands::kPlain;
  if (std::exchange(recorded_, Commands::kNone) != wanted) record(timed);
  recorded_ = wanted;

  const size_t reports = script_.inputs.size();
  for (size_t i = 0; i <= reports; ++i) {
    const Script::Exchange& each = exchanges_[i];
    std::byte* target = window().host() + window_offset(i);
    if (i == reports) {
      std::memset(target, 0, static_cast<size_t>(each.bytes));
    } else if (!to_device(tenancy.traits, each.dtype, context.inputs[i], target, each.count)) {
      throw DeviceFault{"vulkan holds f16 up to 65504, and an input needs more"};
    }
    window().flush(window_offset(i), each.bytes);
  }
  execute(patience);
  for (size_t i = reports; i < exchanges_.size(); ++i) {
    const Script::Exchange& each = exchanges_[i];
    window().invalidate(window_offset(i), each.bytes);
    if (i == reports) {
      read_reports();
    } else {
      from_device(tenancy.traits, each.dtype, window().host() + window_offset(i),
                  context.outputs[i - reports - 1], each.count);
    }
  }
  node_seconds.clear();
  if (timed) read_times();
}

}  // namespace twite::vulkan

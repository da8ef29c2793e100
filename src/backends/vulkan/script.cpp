#include "backends/vulkan/script.h"

#include "backends/vulkan/elements.h"
#include "base/checked.h"

namespace twite::vulkan {

extern const Shader kCopyWordsShader;

namespace {

// The arena's first blocks, which last from run to run.
enum StandingBlock : uint8_t { kStandInBlock, kTablesBlock, kReportsBlock, kStandingBlocks };

constexpr int kForever = INT32_MAX;
// Some rules emit as many as a size says, and each takes a kilobyte that no budget counts.
constexpr size_t kMostDispatches = size_t{1} << 18;
constexpr int64_t kSlotWords = kSlotAlignment / 4;

}  // namespace

Script::Script(const LoweredPart& lowered, std::span<const int64_t> symbols, bool gathers)
    : part(lowered),
      sizes(symbols.begin(), symbols.end()),
      gathers_(gathers),
      values_(lowered.values.size()),
      blocks_(kStandingBlocks, Block{kSlotAlignment, 0, kForever}) {
  for (size_t id = 0; id < values_.size(); ++id) {
    const LoweredPart::Value& value = part.values[id];
    values_[id] = {value.type.dtype, evaluate(value.type.shape), value.constant.value_or(Slot())};
  }
  for (const ValueId id : part.inputs) {
    Operand& operand = values_[id];
    operand.slot = scratch(operand.dtype, element_count(operand.shape));
    touch(operand.slot, 0);
  }
  for (; node_ < part.nodes.size(); ++node_) record_node();
  for (const ValueId id : part.outputs) {
    values_[id].slot = in_arena(values_[id].slot);
    touch(values_[id].slot, static_cast<int>(dispatches_.size()));
  }

  place_blocks();
  for (const ValueId id : part.inputs) inputs.push_back(exchange_of(values_[id]));
  for (const ValueId id : part.outputs) outputs.push_back(exchange_of(values_[id]));
  launches.reserve(dispatches_.size());
  for (size_t i = 0; i < dispatches_.size(); ++i) launches.push_back(resolve(dispatches_[i], i));
  dispatches_.clear();
}

void Script::record_node() {
  const auto record = part.nodes[node_].record;
  if (record == nullptr) {
    alias(input(0).slot, 0);
    return;
  }
  bool has_work = false;
  for (const ValueId id : node().outputs) {
    Operand& result = values_[id];
    result.slot = scratch(result.dtype, element_count(result.shape));
    has_work = has_work || result.slot.count > 0;
  }
  if (has_work) record(*this);
}

Slot Script::scratch(DType dtype, int64_t count) {
  const int width = traits().element_bytes(dtype);
  blocks_.push_back({padded_bytes(count, width), kForever, 0});
  return {Slot::Home::kArena, static_cast<uint8_t>(width), static_cast<int32_t>(blocks_.size() - 1),
          0, count};
}

Slot Script::table(std::span<const uint32_t> words) {
  return table(DType::kU32, std::ssize(words), words.data());
}

Slot Script::table(DType dtype, int64_t count, const void* elements) {
  const int width = traits().element_bytes(dtype);
  const size_t first = tables.size();
  tables.resize(first + checked_cast<size_t>(round_up(padded_bytes(count, width) / 4, kSlotWords)));
  to_device(traits(), dtype, elements, &tables[first], count);
  return {Slot::Home::kArena, static_cast<uint8_t>(width), kTablesBlock,
          static_cast<int64_t>(first) * 4 / width, count};
}

void Script::alias(const Slot& slot, size_t output) { values_[node().outputs[output]].slot = slot; }

void Script::emit(const Dispatch& dispatch) {
  if (std::ranges::count(dispatch.groups_, 0) != 0) return;
  if (dispatch.bindings_.size() > kMaxBindings || dispatch.pushed_.size() > 3 + kMaxPushWords) {
    fail(Code::kInternal, part.nodes[node_].name, " needs more than every vulkan device has");
  }
  if (dispatches_.size() >= kMostDispatches) {
    throw DeviceFault{str("vulkan records at most ", kMostDispatches, " dispatches for a part")};
  }
  Dispatch kept = dispatch;
  for (Dispatch::Binding& binding : kept.bindings_) {
    if (gathers_ && binding.slots.size() > 1) gather(binding.slots);
  }
  const auto time = static_cast<int>(dispatches_.size());
  dispatch_nodes_.push_back(node_);
  if (kept.report_binding_ >= 0) {
    kept.bindings_[kept.report_binding_].slots[0] = {Slot::Home::kArena, 4, kReportsBlock,
                                                     std::ssize(reports) * kSlotWords, 4};
    reports.push_back({node_, kept.report_words_});
  }
  for (Dispatch::Binding& binding : kept.bindings_) {
    const bool together = share_a_binding(binding.slots);
    for (Slot& slot : binding.slots) {
      if (!together) slot = in_arena(slot);
      touch(slot, time);
    }
  }
  dispatches_.push_back(std::move(kept));
}

void Script::gather(std::span<Slot> slots) {
  const int32_t block = scratch(DType::kU32, 0).block;
  blocks_[block].bytes = 0;
  for (Slot& slot : slots) {
    const int64_t skipped = slot.first % (kSlotAlignment / slot.element_bytes);
    const Slot from = slot.part(-skipped, skipped + slot.count);
    const Slot to{Slot::Home::kArena, slot.element_bytes, block,
                  blocks_[block].bytes / slot.element_bytes, from.count};
    const int64_t bytes = padded_bytes(from.count, slot.element_bytes);
    blocks_[block].bytes += round_up(bytes, kSlotAlignment);
    emit(Dispatch(kCopyWordsShader).write(to).read(from).push({bytes / 16}).threads(bytes / 16));
    slot = to.part(skipped, slot.count);
  }
}

void Script::touch(const Slot& slot, int time) {
  if (slot.home != Slot::Home::kArena) return;
  Block& block = blocks_[slot.block];
  block.first = std::min(block.first, time);
  block.last = std::max(block.last, time);
}

bool Script::share_a_binding(std::span<const Slot> slots) const {
  return std::ranges::all_of(slots, [&](const Slot& slot) {
    return slot.home == Slot::Home::kWeights &&
           part.weights[slot.block]->memory == part.weights[slots[0].block]->memory;
  });
}

Slot Script::in_arena(const Slot& slot) {
  if (slot.home == Slot::Home::kArena) return slot;
  auto guest = std::ranges::find(guests, slot.block, &Guest::weight);
  if (guest == guests.end()) {
    guest = guests.insert(guest, {slot.block, static_cast<int32_t>(blocks_.size())});
    blocks_.push_back({part.weights[slot.block]->bytes, 0, kForever});
  }
  return {Slot::Home::kArena, slot.element_bytes, guest->block, slot.first, slot.count};
}

void Script::place_blocks() {
  blocks_[kTablesBlock].bytes = 4 * std::ssize(tables);
  blocks_[kReportsBlock].bytes = kSlotAlignment * std::ssize(reports);
  // The planner aligns to less than we need, so it works at a smaller scale.
  constexpr int64_t kScale = kSlotAlignment / static_cast<int64_t>(kAlignment);
  const auto end = static_cast<int>(dispatches_.size());
  for (Block& block : blocks_) {
    const bool used = block.first <= block.last;
    block = used ? Block{ceil_div(block.bytes, kScale), block.first, std::min(block.last, end)}
                 : Block{};
  }
  MemoryPlan plan = plan_memory(blocks_);
  offsets_ = std::move(plan.offsets);
  for (int64_t& offset : offsets_) offset *= kScale;
  arena_bytes = round_up(checked_mul(plan.arena_bytes, kScale), kSlotAlignment);
  tables_offset = offsets_[kTablesBlock];
  reports_offset = offsets_[kReportsBlock];
  for (Guest& guest : guests) guest.offset = offsets_[guest.block];
}

Script::Range Script::range_of(const Slot& slot) const {
  const Place* weight = slot.home == Slot::Home::kArena ? nullptr : part.weights[slot.block].get();
  const int64_t base = weight != nullptr ? weight->offset : offsets_[slot.block];
  return {weight != nullptr ? weight->memory.get() : nullptr,
          base + slot.first * slot.element_bytes,
          base + padded_bytes(slot.first + std::max<int64_t>(slot.count, 1), slot.element_bytes)};
}

Script::Exchange Script::exchange_of(const Operand& operand) const {
  const int64_t count = element_count(operand.shape);
  return {operand.dtype, count, range_of(operand.slot).begin, count * operand.slot.element_bytes};
}

Script::Launch Script::resolve(const Dispatch& dispatch, size_t index) const {
  const std::vector<uint32_t>& constants = dispatch.constants_;
  const int64_t invocations = int64_t{constants[0]} * constants[1] * constants[2];
  Launch launch{dispatch.shader_, constants, dispatch.pushed_, dispatch.groups_,
                invocations * std::max<int64_t>(dispatch.cost_, 1)};
  launch.node = dispatch_nodes_[index];
  launch.pushed.resize(3 + kMaxPushWords);
  launch.ranges.fill(range_of({}));
  const std::string& name = part.nodes[launch.node].name;
  for (size_t i = 0; i < dispatch.bindings_.size(); ++i) {
    const Dispatch::Binding& binding = dispatch.bindings_[i];
    if (binding.slots.empty()) continue;
    Range all = range_of(binding.slots[0]);
    for (const Slot& slot : binding.slots) {
      const Range range = range_of(slot);
      all = {range.weights, std::min(all.begin, range.begin), std::max(all.end, range.end),
             binding.written};
    }
    if (binding.first_push >= 0) {
      all.begin -= all.begin % kSlotAlignment;
      uint32_t* pushed = &launch.pushed[binding.first_push];
      for (const Slot& slot : binding.slots) {
        *pushed++ = static_cast<uint32_t>((range_of(slot).begin - all.begin) / slot.element_bytes);
      }
    }
    if (all.begin % kSlotAlignment != 0) fail(Code::kInternal, name, " binds a misaligned slot");
    if (all.end - all.begin > traits().max_binding_bytes) {
      if (binding.slots.size() > 1 && !gathers_) throw TooFarApart();
      throw DeviceFault{str("the vulkan device shows a shader ", traits().max_binding_bytes,
                            " bytes at once, and ", name, " needs ", all.end - all.begin)};
    }
    launch.ranges[i] = all;
  }
  return launch;
}

}  // namespace twite::vulkan

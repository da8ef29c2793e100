// A lowered part at one set of sizes: its dispatches, and where each tensor lies in the arena.
// Making one does not touch the device.
#pragma once

#include "backends/memory_plan.h"
#include "backends/vulkan/lowered_part.h"

namespace twite::vulkan {

class Script final : Recorder {
 public:
  // Thrown if tensors that share a binding lie too far apart in the arena. With `gathers` it is
  // not, since each run then copies them next to each other first.
  struct TooFarApart {};
  Script(const LoweredPart& lowered, std::span<const int64_t> symbols, bool gathers);
  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;

  // Bytes that a shader sees through one binding.
  struct Range {
    const Memory* weights = nullptr;  // Null for the arena.
    int64_t begin = 0;
    int64_t end = 0;
    bool written = false;
  };
  struct Launch {
    const Shader* shader = nullptr;
    std::vector<uint32_t> constants;
    std::vector<uint32_t> pushed;
    std::array<int64_t, 3> groups{};
    int64_t group_cost = 0;
    std::array<Range, kMaxBindings> ranges{};
    size_t node = 0;
  };
  // A tensor that passes between the host and the arena in each run.
  struct Exchange {
    DType dtype = DType::kUnknown;
    int64_t count = 0;
    int64_t offset = 0;
    int64_t bytes = 0;
  };
  struct Report {
    size_t node = 0;
    std::string words;
  };
  // A weight that is copied into the arena once, to share a binding with what is there.
  struct Guest {
    int32_t weight = 0;
    int32_t block = 0;
    int64_t offset = 0;
  };

  const LoweredPart& part;
  const std::vector<int64_t> sizes;  // The symbols that the part depends on.
  int64_t arena_bytes = 0;
  std::vector<Launch> launches;
  std::vector<Exchange> inputs;
  std::vector<Exchange> outputs;
  std::vector<Guest> guests;
  std::vector<uint32_t> tables;
  int64_t tables_offset = 0;
  std::vector<Report> reports;  // Each has kSlotAlignment bytes, which are zero before a run.
  int64_t reports_offset = 0;

 private:
  const Traits& traits() const override { return part.tenancy->traits; }
  const Node& node() const override { return part.nodes[node_].node; }
  const Operand& input(size_t index) const override { return values_[node().inputs[index]]; }
  const Operand& output(size_t index) const override { return values_[node().outputs[index]]; }
  std::span<const int64_t> symbols() const override { return sizes; }
  const Packed* packed_base() const override { return part.nodes[node_].packed.get(); }
  Slot scratch(DType dtype, int64_t count) override;
  Slot table(std::span<const uint32_t> words) override;
  Slot table(DType dtype, int64_t count, const void* elements) override;
  void alias(const Slot& slot, size_t output) override;
  void emit(const Dispatch& dispatch) override;

  void record_node();
  void gather(std::span<Slot> slots);
  void touch(const Slot& slot, int time);
  Slot in_arena(const Slot& slot);
  bool share_a_binding(std::span<const Slot> slots) const;
  void place_blocks();
  Range range_of(const Slot& slot) const;
  Exchange exchange_of(const Operand& operand) const;
  Launch resolve(const Dispatch& dispatch, size_t index) const;

  bool gathers_;
  std::vector<Operand> values_;
  std::vector<Block> blocks_;  // A block's time is the number of dispatches before its use.
  std::vector<int64_t> offsets_;
  std::vector<Dispatch> dispatches_;
  std::vector<size_t> dispatch_nodes_;
  size_t node_ = 0;
};

}  // namespace twite::vulkan

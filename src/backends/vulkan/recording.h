// A script made real: its arena, its pipelines and its recorded commands.
#pragma once

#include "backends/vulkan/script.h"

namespace twite::vulkan {

// For one thread at a time. The script must outlive every call, but not the recording itself.
class Recording final : public Job {
 public:
  explicit Recording(const Script& script);

  // The first one does all that takes long. If it fails, it may be called again.
  void run(const RunContext& context);

  Traffic traffic;
  std::vector<double> node_seconds;

 private:
  enum class Commands : uint8_t { kNone, kPlain, kTimed };

  void make_pipelines(const Patience& patience);
  void make_sets();
  void fill_arena(const Patience& patience);
  void record(bool timed);
  void record_launch(size_t index, int64_t& work);
  void copy_exchanges(bool inward) const;
  void read_reports() const;
  void read_times();

  // Where the host finds an exchange.
  const Memory& window() const { return staging_ ? *staging_ : *arena_; }
  int64_t window_offset(size_t exchange) const;

  const Script& script_;
  std::vector<std::shared_ptr<const Place>> weights_;
  std::shared_ptr<const Memory> arena_;
  std::vector<Script::Exchange> exchanges_;  // The inputs, the reports, and then the outputs.
  std::vector<int64_t> staging_offsets_;
  std::optional<Memory> staging_;
  std::vector<std::shared_ptr<const Pipeline>> pipelines_;  // By launch, as are the sets.
  TWITE_OWNED(DescriptorPool) set_pool_;
  std::vector<VkDescriptorSet> sets_;
  TWITE_OWNED(QueryPool) timestamps_;
  bool ready_ = false;
  Commands recorded_ = Commands::kNone;
};

}  // namespace twite::vulkan

// Runs a Measure, an If or a Loop, and owns its results, whose sizes are known only afterwards.
#pragma once

#include <memory>
#include <vector>

#include "runtime/frame.h"

namespace twite {

class ControlState {
 public:
  explicit ControlState(const Control& control);

  // Takes the operands from `outer`, and binds the node's symbols.
  void run(const Frame& outer, RunState& state);

  void* result(size_t index) const { return results_[index].data(); }
  void add_memory_to(Report& report) const;

 private:
  struct Result {
    Dims shape;
    // A carried value has two, which the trips read and write in turn. All else uses the first.
    std::array<Buffer, 2> buffers;
    size_t side = 0;

    std::byte* data() const { return buffers[side].data(); }
    void* prepare(const TensorView& value);
    void* append(const TensorView& item, int64_t trip);
  };

  void measure(const Frame& outer, const RunState& state) const;
  void choose(RunState& state);
  void loop(const Frame& outer, RunState& state);
  void bind_sizes(const std::vector<OpenSize>& sizes, const RunState& state) const;

  const Control& control_;
  std::vector<std::unique_ptr<Frame>> frames_;  // One for each region.
  std::vector<const void*> operands_;
  std::vector<Result> results_;
};

}  // namespace twite

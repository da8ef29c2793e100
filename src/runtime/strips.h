// Neighbouring layers, run depth-first over strips of an image's rows.
//
// The tensors between them never exist whole. Each thread keeps the few rows that the next layer
// still needs in its own cache, and meets the other threads only after the last layer. A kernel
// needs to know nothing of this: it is bound to a short image, with the padding that is left.
#pragma once

#include <map>

#include "runtime/strip_plan.h"

namespace twite {

// Its operands are those of all the layers in turn, and its result is the last layer's.
class Strips final : public Step {
 public:
  Strips(std::span<const StripLayer> layers, const StripPlan& plan,
         std::span<const int64_t> symbols);

  ScratchSize scratch_size() const override { return {.room = room_bytes_}; }
  void run(const RunContext& context) const override;

  // A layer's share of the latest run that was timed.
  double share_of_time(size_t layer) const;

 private:
  // From one image of a tensor to the next, and from one row. Each is 0 where it does not move.
  struct Steps {
    size_t image = 0;
    size_t row = 0;
  };
  struct Layer {
    size_t first_operand = 0;
    std::vector<Steps> operands;
    size_t fed = RowRule::kNotFed;
    Steps result;
    size_t strip = 0;  // Where in a room the rows of its result are, unless it is the last.
    size_t most_rows = 0;
  };
  // One layer's work on one strip.
  struct Turn {
    size_t layer = 0;
    const Step* step = nullptr;  // Null if the strip has all its rows already.
    size_t row = 0;              // The first that it makes.
    size_t window_row = 0;       // The first that it reads of its first operand.
    size_t dropped_rows = 0;     // Of its own strip, in which `kept_rows` move to the top.
    size_t kept_rows = 0;
  };

  std::vector<Turn> schedule(std::span<const StripLayer> layers, RowRange band, int64_t most_rows,
                             std::span<const int64_t> symbols);
  const Step* step_for(const StripLayer& layer, size_t index, RowRange made,
                       std::span<const int64_t> symbols);
  void take(const Turn& turn, size_t image, std::byte* room, const RunContext& context) const;

  int64_t images_;
  std::vector<Layer> layers_;
  std::map<std::array<int64_t, 4>, std::unique_ptr<Step>> steps_;
  std::vector<std::vector<Turn>> bands_;
  size_t room_bytes_ = 0;                     // A room has the steps' scratch, and then the strips.
  mutable std::vector<int64_t> nanoseconds_;  // By layer, as the calling thread saw them.
};

}  // namespace twite

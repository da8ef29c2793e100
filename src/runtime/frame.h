// The state of one program while it runs: its shapes, steps and memory. Each region has its own.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/limits.h"
#include "runtime/program.h"
#include "runtime/report.h"
#include "runtime/standing_plan.h"
#include "runtime/storage.h"
#include "runtime/tensor_view.h"

namespace twite {

// Thrown when the inputs' sizes break something that the graph assumed. A graph imported for just
// those sizes may still work.
struct Misfit {
  std::string reason;
  std::string advice;  // What only the graph for all sizes can tell. May be empty.
  // It concerns a size that the run found. Knowing the inputs' sizes may still make that constant.
  bool in_mid_run = false;
};

// Gives the memory for an output, whose `data` is still null. It is asked once for each output.
using OutputSink = FunctionRef<void*(size_t index, const TensorView& output)>;

// What the frames of one run share.
struct RunState {
  Team& team;
  std::span<int64_t> symbols;
  std::span<const Symbol> declared;
  int input_symbols = 0;  // How many of the first symbols the inputs' sizes bind.
  bool timed = false;
  uint64_t multiply_adds = 0;  // So far.
  int culprit =
      Program::kNoInput;  // After a step has failed: the input that its indices came from.

  Tally trips{LimitKind::kLoopTrips};  // One for all loops, so that nested ones cannot multiply.

  // Fails with kInvalidInput outside the symbol's bounds.
  void bind_symbol(int id, int64_t value) const;
};

class ControlState;
class Strips;

class Frame {
 public:
  explicit Frame(const Program& program);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  // The symbols in the inputs' shapes must be bound. Allocates only when symbols have changed, and
  // then keeps the steps that they do not concern.
  void run(std::span<const void* const> inputs, OutputSink sink, RunState& state);

  // As of the latest run.
  const TensorView& value(ValueId id) const { return values_[id]; }
  const void* address(ValueId id) const { return values_[program_.homes[id]].data; }
  void add_memory_to(Report& report) const;

  // Adds the sizes and times of the latest run to the program's placement.
  void add_profile_to(Report& report) const;

 private:
  struct Cost {
    int64_t nanoseconds = 0;
    uint64_t multiply_adds = 0;
  };
  struct BoundStep {
    std::unique_ptr<Step> step;  // Null when every result is empty.
    ScratchSize scratch;
    bool own_rooms = false;  // Whether they follow its shared scratch, and are not the stage's.
    Cost cost;
    // Of instructions that run in strips, the last has the step, and the others have no result.
    const Strips* strips = nullptr;
    size_t joined = 0;  // How many before it the step includes.
  };
  struct BoundStage {
    bool bound = false;
    std::vector<int64_t> symbols;  // What it was bound for.
    std::vector<BoundStep> steps;
    uint64_t time = 0;          // The frame's clock when it was last bound.
    std::vector<Block> blocks;  // The temporaries, each step's scratch, and the rooms.
    size_t room_stride = 0;
    StandingPlan plan;
    Buffer kept;
    std::unique_ptr<ControlState> control;
    Cost control_cost;
  };

  template <class Body>
  static void in_node(const OriginPtr& origin, const Body& body) {
    in_context([&] { return describe(origin); }, body);
  }

  void bind(const Stage& stage, BoundStage& bound, const RunState& state);
  void evaluate_shapes(const Stage& stage, bool afresh, const RunState& state);
  void bind_steps(const Stage& stage, BoundStage& bound, bool afresh, const RunState& state);
  void bind_in_strips(std::span<const Instruction> run, std::span<BoundStep> steps,
                      const RunState& state);
  void bind_step(const Instruction& instruction, BoundStep& step, const RunState& state);
  int64_t pitch_of(const Instruction& instruction) const;
  void place_tensors(const Stage& stage, BoundStage& bound, int threads);
  static void place_around_strips(const Stage& stage, BoundStage& bound);
  void run_steps(const Stage& stage, BoundStage& bound, RunState& state);
  void run_control(const Control& control, BoundStage& bound, RunState& state);
  [[noreturn]] void blame_member(const Instruction& part, const NodeFailure& failure,
                                 RunState& state) const;
  std::vector<Cost> member_costs(const Instruction& part, const BoundStep& bound,
                                 Traffic& traffic) const;
  void expose_only(std::span<const Instruction> instructions, const Scratch& scratch,
                   const ScratchSize& size, int threads) const;
  void* ask(OutputSink sink, size_t output) const;

  const Program& program_;
  std::vector<TensorView> values_;    // Only a home has its `data`.
  uint64_t clock_ = 0;                // Counts the binds.
  std::vector<uint64_t> changed_at_;  // By value: when its shape last changed.
  std::vector<BoundStage> stages_;
  Arena arena_;
  size_t arena_needed_ = 0;            // By the stage that needs the most.
  std::vector<const void*> operands_;  // Of the step that is running.
  std::vector<void*> results_;
  std::vector<Dims> shapes_;  // Of the step that is being bound.
};

}  // namespace twite

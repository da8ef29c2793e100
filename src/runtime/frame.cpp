// Running a frame. frame_binding.cpp binds it to sizes, and frame_report.cpp tells what it cost.
#include "runtime/frame.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/poison.h"
#include "runtime/control.h"
#include "runtime/strips.h"

namespace twite {

void RunState::bind_symbol(int id, int64_t value) const {
  const Bounds& bounds = declared[id].bounds;
  if (value < bounds.low || value > bounds.high) {
    fail(Code::kInvalidInput, "the data gives a size of ", value, ", where it must be from ",
         bounds.low, " to ", bounds.high);
  }
  symbols[id] = value;
}

Frame::Frame(const Program& program)
    : program_(program),
      values_(program.types.size()),
      changed_at_(values_.size()),
      stages_(program.stages.size()) {
  for (size_t id = 0; id < values_.size(); ++id) values_[id].dtype = program.types[id].dtype;
  for (const auto& [id, buffer] : program.constants) values_[id].data = buffer->data();
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Stage& stage = program.stages[i];
    if (stage.control) stages_[i].control = std::make_unique<ControlState>(*stage.control);
    for (const Instruction& instruction : stage.instructions) {
      operands_.resize(std::max(operands_.size(), instruction.inputs.size()));
      results_.resize(std::max(results_.size(), instruction.outputs.size()));
    }
  }
}

Frame::~Frame() = default;

void Frame::run(std::span<const void* const> inputs, OutputSink sink, RunState& state) {
  // No step has an input of the program among its results, so these are only read.
  for (size_t i = 0; i < inputs.size(); ++i) {
    values_[program_.inputs[i]].data = const_cast<void*>(inputs[i]);
  }
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Stage& stage = program_.stages[i];
    BoundStage& bound = stages_[i];
    state.team.poll();
    if (!bound.bound || !std::ranges::equal(bound.symbols, state.symbols.first(stage.symbols))) {
      bind(stage, bound, state);
    }
    // Each time, since binding another stage may have moved the arena.
    for (size_t t = 0; t < stage.temporaries.size(); ++t) {
      values_[stage.temporaries[t].value].data = arena_.data() + bound.plan.offset(t);
    }
    for (const size_t output : stage.outputs) {
      values_[program_.homes[program_.outputs[output]]].data = ask(sink, output);
    }
    for (const auto& [input, home] : stage.extended) values_[input].data = values_[home].data;
    run_steps(stage, bound, state);
    if (stage.control) run_control(*stage.control, bound, state);
  }
  for (const size_t output : program_.copied_outputs) {
    const ValueId id = program_.outputs[output];
    void* target = ask(sink, output);
    if (values_[id].bytes == 0 || target == address(id)) continue;
    std::memcpy(target, address(id), values_[id].bytes);
  }
}

void* Frame::ask(OutputSink sink, size_t output) const {
  TensorView wanted = values_[program_.outputs[output]];
  wanted.data = nullptr;
  return sink(output, wanted);
}

void Frame::run_steps(const Stage& stage, BoundStage& bound, RunState& state) {
  int64_t start = state.timed ? now_ns() : 0;
  std::byte* rooms = arena_.data() + bound.plan.offset(bound.blocks.size() - 1);
  for (size_t i = 0; i < bound.steps.size(); ++i) {
    const Instruction& instruction = stage.instructions[i];
    BoundStep& step = bound.steps[i];
    state.multiply_adds += step.cost.multiply_adds;
    if (!step.step) continue;
    const std::span members(&instruction - step.joined, step.joined + 1);
    size_t operands = 0;
    for (const Instruction& member : members) {
      for (const ValueId home : member.reads) {
        operands_[operands++] = home == kNoValue ? nullptr : values_[home].data;
      }
    }
    const size_t results = instruction.outputs.size();
    for (size_t k = 0; k < results; ++k) results_[k] = values_[instruction.outputs[k]].data;
    if (instruction.host != kNoValue) {
      results_[0] =
          static_cast<std::byte*>(values_[instruction.host].data) + instruction.host_offset;
    }
    std::byte* shared = arena_.data() + bound.plan.offset(stage.temporaries.size() + i);
    const Scratch scratch = step.own_rooms ? Scratch::in(shared, step.scratch)
                                           : Scratch{shared, rooms, bound.room_stride};
    if constexpr (kAddressSanitizer) expose_only(members, scratch, step.scratch, state.team.size());

    if (instruction.indices != kNoValue) state.culprit = program_.sources[instruction.indices];
    const RunContext context{
        {operands_.data(), operands}, {results_.data(), results}, scratch, state.team, state.timed};
    try {
      in_node(instruction.origin, [&] {
        state.team.poll();
        step.step->run(context);
      });
    } catch (const NodeFailure& failure) {
      blame_member(instruction, failure, state);
    }
    state.culprit = Program::kNoInput;
    if (!state.timed) continue;
    const int64_t end = now_ns();
    const auto spent = static_cast<double>(end - std::exchange(start, end));
    for (size_t m = 0; m < members.size(); ++m) {
      const double share = step.strips != nullptr ? step.strips->share_of_time(m) : 1;
      bound.steps[i - step.joined + m].cost.nanoseconds = static_cast<int64_t>(share * spent);
    }
  }
  unpoison(arena_.data(), arena_.size());
}

void Frame::blame_member(const Instruction& part, const NodeFailure& failure,
                         RunState& state) const {
  const auto member = std::ranges::find(part.members, failure.node, &Member::node);
  if (member == part.members.end()) fail(Code::kInternal, failure.reason);
  if (member->indices != kNoValue) state.culprit = program_.sources[member->indices];
  fail(Code::kInvalidInput, describe(member->origin), ": ", failure.reason);
}

// Lets AddressSanitizer see a kernel that strays into another part of the arena.
void Frame::expose_only(std::span<const Instruction> instructions, const Scratch& scratch,
                        const ScratchSize& size, int threads) const {
  poison(arena_.data(), arena_.size());
  unpoison(scratch.shared, size.shared);
  for (size_t worker = 0; worker < static_cast<size_t>(threads); ++worker) {
    unpoison(scratch.rooms + worker * scratch.room_stride, size.room);
  }
  const auto arena = reinterpret_cast<uintptr_t>(arena_.data());
  const auto expose = [&](ValueId id) {
    if (id != kNoValue && reinterpret_cast<uintptr_t>(values_[id].data) - arena < arena_.size()) {
      unpoison(values_[id].data, values_[id].bytes);
    }
  };
  for (const Instruction& instruction : instructions) {
    for (size_t k = 0; k < instruction.reads.size(); ++k) {
      if (&instruction == instructions.data() || k != instruction.rows->fed) {
        expose(instruction.reads[k]);
      }
    }
  }
  std::ranges::for_each(instructions.back().outputs, expose);
  expose(instructions.back().host);
}

void Frame::run_control(const Control& control, BoundStage& bound, RunState& state) {
  const Cost before = {state.timed ? now_ns() : 0, state.multiply_adds};
  // The node is timed as a whole.
  const bool timed = std::exchange(state.timed, false);
  try {
    in_node(control.origin, [&] { bound.control->run(*this, state); });
  } catch (const Failure&) {
    // A region's inputs are the node's operands, but for the condition of an If.
    const int skipped = control.kind == Control::Kind::kIf ? 1 : 0;
    if (state.culprit >= 0)
      state.culprit = program_.sources[control.inputs[state.culprit + skipped]];
    throw;
  }
  state.timed = timed;
  for (size_t i = 0; i < control.outputs.size(); ++i) {
    values_[control.outputs[i]].data = bound.control->result(i);
  }
  if (timed) {
    bound.control_cost = {now_ns() - before.nanoseconds,
                          state.multiply_adds - before.multiply_adds};
  }
}

}  // namespace twite

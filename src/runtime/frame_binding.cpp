// Binding a frame's stage to the sizes of a call: its shapes, its steps, and their memory.
#include <algorithm>

#include "base/checked.h"
#include "base/error.h"
#include "base/memory_charge.h"
#include "base/page_stock.h"
#include "runtime/frame.h"
#include "runtime/strips.h"

namespace twite {
namespace {

// A larger room does not stay in a core's own cache, and is not worth keeping for the whole stage.
constexpr size_t kMostStandingRoom = size_t{1} << 20;

// For a fault in sizes that mention no symbol above `symbol`.
[[noreturn]] void refuse_sizes(int symbol, const RunState& state, std::string reason,
                               std::string advice = {}) {
  throw Misfit{std::move(reason), std::move(advice), symbol >= state.input_symbols};
}

// A size that follows from the inputs and must equal a number is most often one that an exporter
// traced, although it declared the input's axis as free.
std::string advice_on(const Check& check) {
  const bool left_is_fixed = check.left.is_constant();
  if (check.kind == Check::Kind::kAtMost || left_is_fixed == check.right.is_constant()) return {};
  const Size& fixed = left_is_fixed ? check.left : check.right;
  const Size& free = left_is_fixed ? check.right : check.left;
  return str(describe(check.origin), " needs ", printable(str(free)), " to be ", fixed,
             ", a size that was fixed at export: pass inputs of the sizes used then, or export "
             "again with dynamic sizes");
}

}  // namespace

void Frame::bind(const Stage& stage, BoundStage& bound, const RunState& state) {
  // After a bind that failed, nothing is known to be up to date.
  const bool afresh = !std::exchange(bound.bound, false);
  ++clock_;
  evaluate_shapes(stage, afresh, state);
  // Binding a step may take time in proportion to its sizes, so absurd ones are refused first.
  for (const Stage::Lifetime& life : stage.temporaries) {
    require_within_memory_limit(values_[life.value].bytes);
  }
  for (const ValueId id : stage.kept) require_within_memory_limit(values_[id].bytes);
  for (const size_t output : stage.outputs) {
    require_within_memory_limit(values_[program_.outputs[output]].bytes);
  }
  bind_steps(stage, bound, afresh, state);
  const size_t before = arena_.size();
  place_tensors(stage, bound, state.team.size());
  if (arena_.size() != before) fault_in(arena_.data(), arena_.size(), state.team);
  const auto symbols = state.symbols.first(stage.symbols);
  bound.symbols.assign(symbols.begin(), symbols.end());
  bound.time = clock_;
  bound.bound = true;
}

void Frame::evaluate_shapes(const Stage& stage, bool afresh, const RunState& state) {
  // Arithmetic fails on a division by zero, which is a fault in the sizes like any other.
  const auto guarded = [&](int symbol, const OriginPtr& origin, const auto& compute) {
    try {
      return compute();
    } catch (const Failure& failure) {
      if (failure.code() == Code::kLimitExceeded) throw;
      refuse_sizes(symbol, state, str(describe(origin), ": ", failure.what()));
    }
  };
  for (const Check& check : stage.checks) {
    const int symbol = std::max(check.left.highest_symbol(), check.right.highest_symbol());
    if (!guarded(symbol, check.origin, [&] { return check.holds(state.symbols); })) {
      refuse_sizes(symbol, state, check.explain(state.symbols), advice_on(check));
    }
  }
  for (const Stage::Definition& definition : stage.values) {
    if (definition.constant && !afresh) continue;
    TensorView& value = values_[definition.value];
    if (definition.like != kNoValue) {
      if (changed_at_[definition.like] != clock_) continue;
      value.shape = values_[definition.like].shape;
      value.bytes = values_[definition.like].bytes;
      changed_at_[definition.value] = clock_;
      continue;
    }
    guarded(static_cast<int>(stage.symbols) - 1, definition.origin, [&] {
      const Dims shape = evaluate(program_.types[definition.value].shape, state.symbols);
      if (!afresh && shape == value.shape) return;
      value.bytes = byte_size(value.dtype, element_count(shape));
      value.shape = shape;
      changed_at_[definition.value] = clock_;
    });
  }
}

void Frame::bind_steps(const Stage& stage, BoundStage& bound, bool afresh, const RunState& state) {
  bound.steps.resize(stage.instructions.size());
  const auto first_changed_symbol =
      std::ranges::mismatch(bound.symbols, state.symbols).in1 - bound.symbols.begin();
  const auto has_changed = [&](ValueId id) { return changed_at_[id] > bound.time; };
  const auto is_stale = [&](const Instruction& instruction) {
    return afresh || instruction.highest_symbol >= first_changed_symbol ||
           std::ranges::any_of(instruction.inputs, has_changed) ||
           std::ranges::any_of(instruction.outputs, has_changed) ||
           (instruction.host != kNoValue && has_changed(instruction.host));
  };
  // A run of instructions that feed each other is bound as a whole.
  for (size_t first = 0, count = 0; first < bound.steps.size(); first += count) {
    count = 1;
    while (first + count < bound.steps.size() && stage.instructions[first + count].is_fed())
      ++count;
    const std::span run(&stage.instructions[first], count);
    const std::span steps(&bound.steps[first], count);
    if (std::ranges::none_of(run, is_stale)) continue;
    for (BoundStep& step : steps) step = {};
    bind_in_strips(run, steps, state);
    for (size_t i = 0; i < count; ++i) bind_step(run[i], steps[i], state);
  }
}

void Frame::bind_in_strips(std::span<const Instruction> run, std::span<BoundStep> steps,
                           const RunState& state) {
  const int threads = state.team.size();
  const auto result = [&](size_t i) -> const TensorView& { return values_[run[i].outputs[0]]; };
  for (size_t first = 0, end = 0; first < run.size(); first = end) {
    end = first + 1;
    while (end < run.size() && leaves_the_cache(result(end - 1), threads)) ++end;
    if (end == first + 1) continue;
    std::vector<StripLayer> layers;
    for (size_t i = first; i < end; ++i) {
      const RowRule& rule = *run[i].rows;
      layers.push_back({*run[i].kernel,
                        rule,
                        rule.padding.evaluate(state.symbols),
                        {},
                        result(i),
                        pitch_of(run[i])});
      for (const ValueId id : run[i].inputs) layers.back().operands.push_back(values_[id]);
    }
    for (const StripPlan& plan : plan_strips(layers, threads)) {
      const std::span members = steps.subspan(first + plan.first, plan.layers);
      in_node(run[first + plan.first].origin, [&] {
        auto strips = std::make_unique<Strips>(std::span(layers).subspan(plan.first, plan.layers),
                                               plan, state.symbols);
        for (BoundStep& member : members) member.strips = strips.get();
        members.back().step = std::move(strips);
      });
      members.back().joined = plan.layers - 1;
      operands_.resize(std::max(operands_.size(), plan.layers * RowRule::kMostOperands));
    }
  }
}

void Frame::bind_step(const Instruction& instruction, BoundStep& step, const RunState& state) {
  state.team.poll();
  const auto is_empty = [&](ValueId id) { return values_[id].bytes == 0; };
  if (std::ranges::all_of(instruction.outputs, is_empty)) return;
  shapes_.clear();
  for (const ValueId id : instruction.inputs) shapes_.push_back(values_[id].shape);
  for (const ValueId id : instruction.outputs) shapes_.push_back(values_[id].shape);
  const std::span<const Dims> shapes = shapes_;
  const BindContext context{shapes.first(instruction.inputs.size()),
                            shapes.last(instruction.outputs.size()), state.symbols,
                            state.team.size(), pitch_of(instruction)};
  if (step.strips == nullptr) {
    in_node(instruction.origin, [&] { step.step = instruction.kernel->bind(context); });
  }
  if (step.step) step.scratch = step.step->scratch_size();
  step.own_rooms = step.scratch.room > kMostStandingRoom;
  if (instruction.multiply_adds != nullptr) {
    step.cost.multiply_adds = instruction.multiply_adds(context);
  }
}

int64_t Frame::pitch_of(const Instruction& instruction) const {
  return instruction.host == kNoValue ? 0 : values_[instruction.host].shape.back();
}

// What runs in strips does so at the place of its last instruction, so its operands live until
// then.
void Frame::place_around_strips(const Stage& stage, BoundStage& bound) {
  for (size_t t = 0; t < stage.temporaries.size(); ++t) {
    Block& block = bound.blocks[t];
    const auto is_put_off = [&](int step) {
      return step < std::ssize(bound.steps) && bound.steps[step].strips && !bound.steps[step].step;
    };
    if (is_put_off(block.first) &&
        stage.instructions[block.first].outputs[0] == stage.temporaries[t].value) {
      block.bytes = 0;
    }
    while (is_put_off(block.last)) ++block.last;
  }
}

void Frame::place_tensors(const Stage& stage, BoundStage& bound, int threads) {
  bound.blocks.clear();
  for (const Stage::Lifetime& life : stage.temporaries) {
    bound.blocks.push_back(
        {checked_cast<int64_t>(values_[life.value].bytes), life.first, life.last});
  }
  place_around_strips(stage, bound);
  bound.room_stride = 0;
  const auto steps = static_cast<int>(bound.steps.size());
  for (int i = 0; i < steps; ++i) {
    const BoundStep& step = bound.steps[i];
    bound.blocks.push_back(
        {checked_cast<int64_t>(step.scratch.total(step.own_rooms ? threads : 0)), i, i});
    if (!step.own_rooms) bound.room_stride = std::max(bound.room_stride, step.scratch.room);
  }
  bound.blocks.push_back(
      {checked_mul(checked_cast<int64_t>(bound.room_stride), threads), 0, steps});
  const size_t needed_before = bound.plan.arena_bytes();
  bound.plan.fit(bound.blocks);

  // A graph may have thousands of stages, so all are asked only when the largest has shrunk.
  if (needed_before == arena_needed_ && bound.plan.arena_bytes() < needed_before) {
    arena_needed_ = 0;
    for (const BoundStage& each : stages_) {
      arena_needed_ = std::max(arena_needed_, each.plan.arena_bytes());
    }
  }
  arena_needed_ = std::max(arena_needed_, bound.plan.arena_bytes());
  // If that fails there is no arena, so no stage may count as bound.
  try {
    arena_.fit(arena_needed_);
  } catch (...) {
    arena_needed_ = 0;
    for (BoundStage& each : stages_) {
      each.bound = false;
      each.plan = {};
    }
    throw;
  }

  if (stage.kept.empty()) return;
  const auto room = [&](ValueId id) {
    return round_up(checked_cast<int64_t>(values_[id].bytes), kAlignment);
  };
  int64_t kept_bytes = 0;
  for (const ValueId id : stage.kept) kept_bytes = checked_add(kept_bytes, room(id));
  refit(bound.kept, checked_cast<size_t>(kept_bytes));
  std::byte* next = bound.kept.data();
  for (const ValueId id : stage.kept) values_[id].data = std::exchange(next, next + room(id));
}

}  // namespace twite

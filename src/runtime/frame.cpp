#include "runtime/frame.h"

#include <algorithm>
#include <cstring>

#include "backends/memory_plan.h"
#include "base/checked.h"
#include "base/error.h"
#include "base/memory_charge.h"
#include "base/page_stock.h"
#include "base/poison.h"
#include "runtime/control.h"
#include "runtime/storage.h"
#include "runtime/strips.h"

namespace twite {
namespace {

// A larger room does not stay in a core's own cache, and is not worth keeping for the whole stage.
constexpr size_t kMostStandingRoom = size_t{1} << 20;

template <class Body>
void in_node(const OriginPtr& origin, const Body& body) {
  in_context([&] { return describe(origin); }, body);
}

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

// ---- Binding

void Frame::bind(const Stage& stage, BoundStage& bound, const RunState& state) {
  // After a bind that failed, nothing is known to be up to date.
  const bool afresh = !std::exchange(bound.bound, false);
  ++clock_;
  evaluate_shapes(stage, afresh, state);
  // Binding a step may take time in proportion to its sizes, so absurd ones are refused first.
  for (const Stage::Lifetime& life : stage.temporaries) {
    require_within_memory_limit(values_[life.value].bytes);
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
  bound.plan.fit(bound.blocks);

  size_t arena_bytes = 0;
  for (const BoundStage& each : stages_) {
    if (each.bound || &each == &bound) arena_bytes = std::max(arena_bytes, each.plan.arena_bytes());
  }
  // If that fails there is no arena, so no stage may count as bound.
  try {
    arena_.fit(arena_bytes);
  } catch (...) {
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

// ---- Running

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

// ---- Reporting

void Frame::add_memory_to(Report& report) const {
  size_t arena_bytes = 0;
  size_t peak_live_bytes = 0;
  for (const BoundStage& stage : stages_) {
    if (!stage.bound) continue;
    arena_bytes = std::max(arena_bytes, stage.plan.arena_bytes());
    peak_live_bytes =
        std::max(peak_live_bytes, static_cast<size_t>(plan_memory(stage.blocks).peak_live_bytes));
    report.arena_bytes += stage.kept.size();
    report.peak_live_bytes += stage.kept.size();
    if (stage.control) stage.control->add_memory_to(report);
  }
  report.arena_bytes += arena_bytes;
  report.peak_live_bytes += peak_live_bytes;
}

// What the device does not account for, such as the copies, counts for the part's last member.
std::vector<Frame::Cost> Frame::member_costs(const Instruction& part, const BoundStep& bound,
                                             Traffic& traffic) const {
  std::vector<Cost> costs(part.members.size());
  if (!bound.step) return costs;
  const auto& step = static_cast<const PartStep&>(*bound.step);  // NOLINT(*-static-cast-downcast)
  traffic.dispatches += step.traffic().dispatches;
  traffic.bytes_moved += step.traffic().bytes_moved;
  const std::span<const double> seconds = step.node_seconds();
  int64_t rest = bound.cost.nanoseconds;
  for (size_t m = 0; m < costs.size(); ++m) {
    const Member& member = part.members[m];
    if (!seconds.empty()) {
      const double claimed = std::min(seconds[member.node] * 1e9, static_cast<double>(rest));
      costs[m].nanoseconds = claimed > 0 ? static_cast<int64_t>(claimed) : 0;
      rest -= costs[m].nanoseconds;
    }
    if (member.multiply_adds == nullptr) continue;
    const std::array operands = {values_[member.inputs[0]].shape, values_[member.inputs[1]].shape};
    costs[m].multiply_adds =
        member.multiply_adds({operands, {&values_[member.outputs[0]].shape, 1}});
  }
  costs.back().nanoseconds += rest;
  return costs;
}

void Frame::add_profile_to(Report& report) const {
  auto row = report.steps.begin();
  const auto add = [&](const NodeInfo& node, const Cost& cost) {
    std::vector<std::string> outputs;
    for (const ValueId id : node.outputs) {
      outputs.push_back(str(values_[id].dtype, ' ', values_[id].shape));
    }
    row->output = join(outputs, "; ");
    row->seconds = static_cast<double>(cost.nanoseconds) * 1e-9;
    row->multiply_adds = cost.multiply_adds;
    ++row;
  };
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Stage& stage = program_.stages[i];
    for (size_t k = 0; k < stage.instructions.size(); ++k) {
      const Instruction& instruction = stage.instructions[k];
      const BoundStep& step = stages_[i].steps[k];
      if (instruction.part == nullptr) {
        add(instruction, step.cost);
        continue;
      }
      const std::vector<Cost> costs = member_costs(instruction, step, report.traffic);
      for (size_t m = 0; m < costs.size(); ++m) add(instruction.members[m], costs[m]);
    }
    if (stage.control) add(*stage.control, stages_[i].control_cost);
  }
  add_memory_to(report);
  report.profiled = true;
}

}  // namespace twite

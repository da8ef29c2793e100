// The memory and the times of a frame's latest run.
#include <algorithm>

#include "backends/memory_plan.h"
#include "base/text.h"
#include "runtime/control.h"
#include "runtime/frame.h"

namespace twite {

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

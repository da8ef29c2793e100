#include "formats/caffe2/survey.h"

#include <map>

#include "base/text.h"
#include "formats/lowering/obstacles.h"

namespace twite::caffe2 {
namespace {

std::set<std::string> distinct_refusals(const OpDef& op, const Form& form) {
  const std::vector<std::string> all = refusals(op, form);
  return {all.begin(), all.end()};
}

void count_step_net(const OpDef& holder, lowering::OperatorTally& tally) {
  const Argument* step_net = holder.find("step_net");
  if (step_net == nullptr || !step_net->net) return;
  for (const OpDef& op : step_net->net->ops) {
    const Form form = find_form(op.type);
    std::set<std::string> reasons = distinct_refusals(op, form);
    if (form.row != nullptr && (form.int8 || form.is("RecurrentNetwork") || op.outputs.empty())) {
      reasons.insert("it cannot be in a step net");
    }
    tally.count(op.type, reasons);
  }
}

// A blob's role as a weight, in rising order of precedence.
enum Use : uint8_t { kNoWeight, kFixed, kTrained, kRunning };

Use use_of(const Step& step, size_t index, bool after_layer) {
  if (step.form.is("SpatialBN") && index >= 3) return kRunning;
  if (step.form.has(kLayer)) return index > 0 ? kTrained : kNoWeight;
  if (step.form.has(kProduct)) return kTrained;
  // Arithmetic before the first layer prepares the input.
  if (step.form.has(kArithmetic)) return after_layer ? kTrained : kFixed;
  return kNoWeight;
}

// For each blob that follows from constants alone, its use by the steps that read data.
std::vector<uint8_t> find_uses(const Program& program) {
  std::vector<uint8_t> is_fixed(program.blobs.size());
  std::vector<uint8_t> uses(program.blobs.size());
  bool after_layer = false;
  for (const Step& step : program.steps) {
    if (!step.needed) continue;
    bool all_fixed = true;
    for (const size_t input : step.inputs) all_fixed = all_fixed && is_fixed[input] != 0;
    for (const size_t output : step.outputs) is_fixed[output] = all_fixed ? 1 : 0;
    for (size_t i = 0; !all_fixed && i < step.inputs.size(); ++i) {
      const size_t input = step.inputs[i];
      const ConstantPtr& constant = program.blobs[input].constant;
      // A lone number in arithmetic is a setting.
      const bool is_number = step.form.has(kArithmetic) && constant && constant->count() == 1;
      if (is_fixed[input] == 0 || is_number) continue;
      uses[input] = std::max<uint8_t>(uses[input], use_of(step, i, after_layer));
    }
    after_layer = after_layer || (!all_fixed && step.form.has(kLayer | kProduct));
  }
  // Back through the steps that only reshape, join or scale weights.
  for (size_t place = program.steps.size(); place-- > 0;) {
    const Step& step = program.steps[place];
    if (!step.form.has(kMoves)) continue;
    for (size_t i = 0; i < step.inputs.size() && (i == 0 || step.form.has(kArithmetic)); ++i) {
      uint8_t& use = uses[step.inputs[i]];
      for (const size_t output : step.outputs) use = std::max(use, uses[output]);
    }
  }
  return uses;
}

}  // namespace

void list_operators(Program& program, Description& description) {
  lowering::OperatorTally tally;
  for (const Step& step : program.steps) {
    if (!step.needed) continue;
    tally.count(step.op->type, distinct_refusals(*step.op, step.form));
    count_step_net(*step.op, tally);
  }
  tally.list(description.operators, program.obstacles);
}

void list_weights(Program& program, Description& description) {
  using Role = NamedWeight::Role;
  const std::vector<uint8_t> uses = find_uses(program);
  std::map<std::string, size_t> taken;
  for (size_t place = 0; place < uses.size(); ++place) {
    Blob& blob = program.blobs[place];
    if (!blob.constant || blob.producer == kNone) continue;
    const Constant& constant = *blob.constant;
    description.parameter_count += static_cast<uint64_t>(constant.count());
    description.parameter_bytes += byte_size(constant.dtype(), constant.count());
    // A quantized weight has a label so that a trainer can refuse it by name.
    if (uses[place] == kNoWeight || !(is_float(constant.dtype()) || blob.scale > 0)) continue;
    blob.label = blob.name;
    while (blob.label.empty() || taken[blob.label]++ != 0) blob.label += str('#', place);
    if (blob.scale > 0) continue;
    constexpr Role kRoles[] = {Role::kConstant, Role::kParameter, Role::kStatistic};
    description.weights.push_back({blob.label, blob.constant, kRoles[uses[place] - kFixed]});
  }
}

}  // namespace twite::caffe2

#include "formats/pt2/steps.h"

#include <algorithm>

#include "formats/aten/arithmetic.h"
#include "formats/aten/memory.h"
#include "formats/lowering/words.h"

namespace twite::pt2 {

using aten::Effect;

bool is_ignored(std::string_view target) {
  return lowering::is_among(
      target, "_assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size");
}

bool is_intrinsic(std::string_view target) {
  return aten::is_arithmetic(target) ||
         lowering::is_among(
             target,
             "higher_order.cond higher_order.while_loop _assert_scalar _assert_async "
             "_assert_async.msg sym_size.int sym_numel item _local_scalar_dense");
}

aten::Resolved operator_of(const Step& step) {
  aten::Resolved resolved = aten::find_operator(step.target);
  // Dropout draws only if its arguments say so, whether alone or inside another layer.
  const auto is_set = [&](std::string_view name) {
    return std::ranges::any_of(step.inputs, [&](const Operand& input) {
      const auto* flag = input.constant.as<bool>();
      const auto* real = input.constant.as<double>();
      const auto* integer = input.constant.as<Size>();
      return input.name == name && ((flag != nullptr && *flag) || (real != nullptr && *real != 0) ||
                                    (integer != nullptr && *integer != 0));
    });
  };
  const bool has_dropout = resolved.effect == Effect::kSelfIfUnchanged || is_set("dropout");
  if (is_set("dropout_p") || (has_dropout && is_set("train"))) resolved.effect = Effect::kRandom;
  return resolved;
}

bool writes_first_argument(const aten::Resolved& resolved) {
  return resolved.in_place && resolved.effect != Effect::kView &&
         resolved.effect != Effect::kSelfIfUnchanged;
}

bool shares_memory(const Program& program, const Step& step, const aten::Resolved& resolved,
                   ValueNumber result) {
  if (resolved.in_place || resolved.effect == Effect::kView) return true;
  const Record& from = program.records[step.inputs[0].value.value_or(result)];
  const Record& to = program.records[result];
  if (resolved.effect == Effect::kViewIfStridesAllow) {
    return aten::reshapes_in_place(examples_of(from.sizes), examples_of(from.strides),
                                   examples_of(to.sizes));
  }
  const auto asks_for_copy = [](const Operand& input) {
    const bool* flag = input.constant.as<bool>();
    return input.name == "copy" && flag != nullptr && *flag;
  };
  return resolved.effect == Effect::kSelfIfUnchanged && from.dtype == to.dtype &&
         examples_of(from.strides) == examples_of(to.strides) &&
         std::ranges::none_of(step.inputs, asks_for_copy);
}

}  // namespace twite::pt2

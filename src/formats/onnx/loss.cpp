// Classification losses.
#include "formats/lowering/formulas.h"
#include "formats/onnx/call.h"
#include "formats/onnx/lookup.h"

namespace twite::onnx {
namespace {

// `logs` is [batch, classes, ...], and wide enough for the sums.
Value likelihood_loss(const Call& call, Value logs) {
  Builder& builder = call.builder();
  Value targets = call.input(1, logs.rank() - 1, logs.rank() - 1);
  expect(is_integer(targets.dtype()), "the targets must be integers, not ", targets.dtype());
  for (int axis = 0; axis < targets.rank(); ++axis) {
    builder.require_equal(targets.size(axis), logs.size(axis == 0 ? 0 : axis + 1),
                          "the targets do not fit the scores");
  }
  targets = make::cast(targets, DType::kI64);
  const Value ignored = call.has("ignore_index")
                            ? make::binary(BinaryFn::kEqual, targets,
                                           make::size(builder, call.integer("ignore_index")))
                            : make::scalar(builder, DType::kBool, 0);
  const auto unless_ignored = [&](Value x) {
    return make::select(ignored, make::scalar_like(x, 0), x);
  };
  targets = never_negative(unless_ignored(targets), logs.size(1));

  Value weights = make::broadcast(make::scalar_like(logs, 1), targets.shape());
  if (call.optional_input(2)) {
    const Value table = call.input(2, 1, 1);
    builder.require_equal(table.size(0), logs.size(1), "there is not a weight for each class");
    weights = make::gather(widened(table), targets, 0);
  }
  const Value picked = builder.add(op::Gather{1, true}, {logs, make::unsqueeze(targets, {1})});
  const Value losses = unless_ignored(make::squeeze(picked, {1}) * weights * -1);
  const std::string_view reduction = call.text("reduction", "mean");
  if (reduction == "none") return losses;
  const auto total = [](Value x) {
    return make::reshape(make::reduce(x, Reduction::kSum, axes_from(0, x)), {});
  };
  return reduction == "sum" ? total(losses) : total(losses) / total(unless_ignored(weights));
}

Results negative_log_likelihood_loss(const Call& call) {
  const Value logs = call.input(0, 2);
  return {make::cast(likelihood_loss(call, widened(logs)), logs.dtype())};
}

Results softmax_cross_entropy_loss(const Call& call) {
  const Value scores = call.input(0, 2);
  const Value logs = call.builder().add(op::Softmax{1, true}, {widened(scores)});
  return {make::cast(likelihood_loss(call, logs), scores.dtype()),
          make::cast(logs, scores.dtype())};
}

constexpr Operator kLossOperators[] = {
    {"NegativeLogLikelihoodLoss", negative_log_likelihood_loss, 3,
     "ignore_index reduction=none|sum|mean"},
    {"SoftmaxCrossEntropyLoss", softmax_cross_entropy_loss, 3,
     "ignore_index reduction=none|sum|mean"},
};

}  // namespace

std::span<const Operator> loss_operators() { return kLossOperators; }

}  // namespace twite::onnx

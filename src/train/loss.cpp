#include "train/loss.h"

#include "base/error.h"
#include "passes/rewriter.h"

namespace twite::train {
namespace {

// The model's last function, and what only moves or picks its results on the way to the output.
class Ending {
 public:
  explicit Ending(Value output) : last_(maker_of(output)) {
    for (; last_ && only_moves(*last_); last_ = maker_of(last_->operands[0])) {
      moves_.push_back(*last_);
    }
  }

  const op::Softmax* softmax() const {
    return last_ ? std::get_if<op::Softmax>(&last_->op) : nullptr;
  }

  bool is_sigmoid() const {
    const auto* map = last_ ? std::get_if<op::Map>(&last_->op) : nullptr;
    return map != nullptr && map->unary.fn == UnaryFn::kSigmoid;
  }

  // The output without a sigmoid, or the logarithm of a softmax's. Neither ever takes the logarithm
  // of a probability, which may be 0.
  Value logits(Value output) const {
    if (!is_sigmoid() && (softmax() == nullptr || softmax()->log)) return output;
    Builder& builder = output.builder();
    Value x = last_->operands[0];
    if (softmax() != nullptr) x = builder.add(op::Softmax{softmax()->axis, true}, {x});
    for (auto move = moves_.rbegin(); move != moves_.rend(); ++move) {
      std::vector<Value> operands(move->operands.begin(), move->operands.end());
      operands[0] = x;
      x = builder.add(move->op, operands);
    }
    return x;
  }

 private:
  static bool only_moves(const Made<Op>& made) {
    const bool idle = std::holds_alternative<op::Dropout>(made.op) && made.operands.size() == 1;
    return idle || is_any_of<op::Reshape, op::Transpose, op::Cast, op::Slice, op::Gather>(made.op);
  }

  std::optional<Made<Op>> last_;
  std::vector<Made<Op>> moves_;
};

Value mean_of(Value x) {
  return make::reshape(make::reduce(x, Reduction::kMean, Dims::range(x.rank())), {});
}

class Loss {
 public:
  Loss(const LossOptions& options, const TargetForm& form, Purpose purpose)
      : options_(options), form_(form), scores_(purpose == Purpose::kPredict) {}

  std::vector<Value> operator()(Value output, AddInput add_input) const {
    switch (options_.kind) {
      case LossKind::kCrossEntropy:
        return cross_entropy(output, add_input);
      case LossKind::kBinaryCrossEntropy:
        return binary_cross_entropy(output, add_input);
      case LossKind::kOutput:
        return {mean_of(make::cast(output, DType::kF32))};
      default:
        break;
    }
    const Value error = make::cast(output, DType::kF32) - targets(output.shape(), add_input);
    if (options_.kind == LossKind::kMse) return {mean_of(error * error)};
    const auto delta = static_cast<float>(options_.huber_delta);
    const Value near = make::map(error, UnaryFn::kClamp, -delta, delta);
    return {mean_of(near * (error - near * 0.5))};
  }

 private:
  // They come with last axes of size 1 added or left out.
  Value targets(const Shape& shape, AddInput add_input) const {
    Shape given = shape;
    given.resize(static_cast<size_t>(form_.rank), 1);
    if (product(given) != product(shape)) {
      fail(Code::kInvalidInput, "the targets must have the shape ", list(shape), ", but have ",
           form_.rank, " axes");
    }
    const DType dtype = form_.labels ? DType::kI64 : DType::kF32;
    return make::reshape(add_input(form_.labels ? "labels" : "targets", {dtype, given}), shape);
  }

  std::vector<Value> binary_cross_entropy(Value output, AddInput add_input) const {
    const Ending ending(output);
    if (ending.softmax() != nullptr) {
      fail(Code::kInvalidArgument, "binary_cross_entropy takes logits or a sigmoid's results, but ",
           "the model ends in a softmax; use the loss cross_entropy, or another output");
    }
    const Value x = make::cast(ending.logits(output), DType::kF32);
    const Value wanted = targets(x.shape(), add_input);
    const Value loss = mean_of(make::map(x, UnaryFn::kSoftplus) - x * wanted);
    if (!scores_) return {loss};
    const auto above = [](Value y, double limit) {
      return make::binary(BinaryFn::kLess, make::scalar_like(y, limit), y);
    };
    const Value right = make::binary(BinaryFn::kEqual, above(x, 0), above(wanted, 0.5));
    return {loss, mean_of(make::cast(right, DType::kF32))};
  }

  std::vector<Value> cross_entropy(Value output, AddInput add_input) const {
    Builder& builder = output.builder();
    const int axis = make::axis_in(form_.class_axis, output.rank());
    const Size classes = output.size(axis);
    Shape others = output.shape();
    others.erase(others.begin() + axis);
    const auto as_rows = [&](Value x) {
      return make::reshape(make::move_axis(x, axis, -1), {product(others), classes});
    };
    const Value logits = as_rows(make::cast(Ending(output).logits(output), DType::kF32));
    const Value logs = builder.add(op::Softmax{1, true}, {logits});

    Value labels;
    Value counts;  // Absent where every row counts.
    Value share;
    Value picked;
    if (form_.labels) {
      labels = make::reshape(targets(others, add_input), {product(others), 1});
      Value places = labels;
      if (const auto label = options_.ignored_label) {
        const Value ignored =
            make::constant(builder, Tensor::from_ints(DType::kI64, {}, {&*label, 1}));
        counts = make::map(make::binary(BinaryFn::kEqual, labels, ignored), UnaryFn::kNot);
        places = make::select(counts, labels, make::scalar_like(labels, 0));
        share = add_input("share", {DType::kF32, {}});
      }
      picked = builder.add(op::Gather{1, true, false}, {logs, places});
    } else {
      const Value wanted = as_rows(targets(output.shape(), add_input));
      labels = builder.add(op::ArgReduce{1}, {wanted});
      // A class that is masked out has a logarithm of -infinity, and a probability of 0.
      picked =
          make::reduce(make::binary(BinaryFn::kGate, logs, wanted) * wanted, Reduction::kSum, {1});
    }
    if (const double smoothing = options_.label_smoothing; smoothing > 0) {
      picked = picked * (1 - smoothing) + make::reduce(logs, Reduction::kMean, {1}) * smoothing;
    }

    const auto average = [&](Value rows) {
      if (!counts) return mean_of(rows);
      const Value counted = make::select(counts, rows, make::scalar_like(rows, 0));
      return make::reshape(make::reduce(counted, Reduction::kSum, {0}), {}) * share;
    };
    const Value loss = make::map(average(picked), UnaryFn::kNeg);
    if (!scores_) return {loss};
    const Value answers = builder.add(op::ArgReduce{1}, {logits});
    return {loss,
            average(make::cast(make::binary(BinaryFn::kEqual, answers, labels), DType::kF32))};
  }

  LossOptions options_;
  TargetForm form_;
  bool scores_;
};

}  // namespace

bool takes_share(const LossOptions& options, const TargetForm& form) {
  return form.labels && options.ignored_label;
}

Objective loss_objective(const LossOptions& options, const TargetForm& form, Purpose purpose) {
  return Loss(options, form, purpose);
}

}  // namespace twite::train

// Reductions, and the operators that choose elements.
#include "formats/onnx_writer/step.h"
#include "graph/flow.h"
#include "graph/make.h"

namespace twite::onnx_writer {
namespace {

// x, in a type that `takes` has and in which its elements keep their order.
Ref in_order(Emitter& out, Ref x, Types takes) {
  return x->dtype == DType::kU64 ? x : out.widen(x, takes);
}

// The Graph's form of a result whose length depends on the data: filled up, and its length.
Refs with_count(const Step& step, Ref rows) {
  Emitter& out = step.out;
  const Shape& shape = step.result().shape;
  Ref count = shaped(out.add("Shape", DType::kI64, {rows}, {{"end", 1}}), {1});
  Refs pads{out.integers(Ints(shape.size())),
            out.add("Sub", DType::kI64, {out.size(shape[0]), count})};
  if (shape.size() > 1) pads.push_back(out.integers(Ints(shape.size() - 1)));
  return {out.add("Pad", DType::kI64, {rows, out.add("Concat", DType::kI64, pads, {{"axis", 0}})}),
          out.reshape(count, {})};
}

// CumProd needs opset 26, at which ONNX Runtime lacks other operators.
Value running_product(const op::Cumulative& op, Value x) {
  Builder& builder = x.builder();
  const Size length = x.size(op.axis);
  const auto turned = [&](Value all) {
    return op.reverse ? make::slice(all, 0, length - 1, length, -1) : all;
  };
  const Value rows = turned(make::move_axis(x, op.axis, 0));
  Shape row = rows.shape();
  row.erase(row.begin());
  const Value ones = make::broadcast(make::scalar_like(x, 1), row);
  const auto multiply = [&](const make::Trip& trip) {
    const Value next = trip.carried[0] * make::gather(rows, trip.number, 0);
    return make::TripResults{{next}, {op.exclusive ? trip.carried[0] : next}};
  };
  const Value stack = make::loop(builder, make::size(builder, length), {}, {&ones, 1}, multiply)[1];
  return make::move_axis(turned(stack), 0, op.axis);
}

}  // namespace

Ref say(const op::Reduce& op, const Step& step) {
  constexpr const char* kTypes[] = {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMin",
                                    "ReduceMax"};
  Emitter& out = step.out;
  const Layout layout(step);
  Ref x = layout.enter(step[0]);
  Ints axes;
  for (const int64_t axis : op.axes) axes.push_back(layout.axis(axis));
  std::ranges::sort(axes);
  const bool over_image = axes.size() > 1 && axes[0] == 2 &&
                          std::ssize(axes) + 2 == step.result().rank() && x->dtype == DType::kF32;
  if (op.reduction == Reduction::kMean && over_image) {
    return layout.leave(out.add("GlobalAveragePool", x->dtype, {x}));
  }
  const bool compares = op.reduction == Reduction::kMin || op.reduction == Reduction::kMax;
  x = compares ? in_order(out, x, kCommonNumbers) : out.widen(x, kWideNumbers);
  Ref y = out.add(kTypes[static_cast<int>(op.reduction)], x->dtype, {x, out.integers(axes)});
  return layout.leave(out.cast(y, step.result().dtype));
}

Ref say(const op::ArgReduce& op, const Step& step) {
  Attributes attributes{{"axis", op.axis}};
  if (op.last) attributes.push_back({"select_last_index", 1});
  return step.out.add(op.largest ? "ArgMax" : "ArgMin", DType::kI64,
                      {in_order(step.out, step[0], kCommonNumbers)}, attributes);
}

Ref say(const op::Cumulative& op, const Step& step) {
  if (op.reduction != Reduction::kSum) {
    return step.expand([&](Values x) { return running_product(op, x[0]); });
  }
  return step.out.compute("CumSum", kWideNumbers, {step[0], step.out.scalar(DType::kI64, op.axis)},
                          {{"exclusive", int64_t{op.exclusive}}, {"reverse", int64_t{op.reverse}}},
                          1);
}

Refs say(const op::TopK& op, const Step& step) {
  Emitter& out = step.out;
  Ref x = in_order(out, step[0], kCommonNumbers);
  const Refs top = out.add_many("TopK", {x->dtype, DType::kI64}, {x, out.size(op.k)},
                                {{"axis", op.axis}, {"largest", int64_t{op.largest}}});
  return {out.cast(top[0], step.result().dtype), top[1]};
}

Refs say(const op::NonZero& /*op*/, const Step& step) {
  Emitter& out = step.out;
  Ref flags = out.reshape(out.cast(step[0], DType::kBool), step.result().shape);
  Ref row = out.add("NonZero", DType::kI64, {flags});
  return with_count(step, out.add("Squeeze", DType::kI64, {row, out.integers({0})}));
}

Refs say(const op::NonMaxSuppression& /*op*/, const Step& step) {
  Emitter& out = step.out;
  Refs inputs = step.operands();
  for (const size_t i : {0, 1, 3, 4}) inputs[i] = out.cast(inputs[i], DType::kF32);
  return with_count(step, out.add("NonMaxSuppression", DType::kI64, inputs));
}

}  // namespace twite::onnx_writer

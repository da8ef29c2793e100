#include <cmath>

#include "backends/reference/plan.h"
#include "base/error.h"
#include "graph/resample.h"

namespace twite::reference {
namespace {

// ONNX Runtime cuts off the fraction of a plain linear blend of integers, and otherwise rounds.
double as_integer(const op::Resize& op, double value) {
  const double nearest = std::rint(value);
  if (op.filter != op::Resize::Filter::kLinear || op.antialias) return nearest;
  // The float32 weights' sum may fall just short of 1, which must not darken a flat area.
  constexpr double kWeightError = 1e-6;
  return std::abs(value - nearest) <= kWeightError * std::abs(value) ? nearest : std::trunc(value);
}

// `tables` has an entry for each of op.axes.
void resize(const op::Resize& op, const std::vector<Resampling>& tables, Call& call) {
  const Input x = call.in(0);
  const Output y = call.out();
  const Dims strides = dense_strides(x.shape);
  Dims kept_strides = strides;
  Dims taps;
  for (size_t k = 0; k < tables.size(); ++k) {
    kept_strides[op.axes[k].axis] = 0;
    taps.push_back(tables[k].taps);
  }
  const int64_t terms = element_count(taps);
  Cursor output(y.shape, kept_strides);
  Cursor tap(taps);
  for (int64_t i = 0, count = y.count(); i < count; ++i, output.next()) {
    bool outside = false;
    double sum = 0;
    int64_t from = 0;
    for (int64_t term = 0; term < terms; ++term, tap.next(), call.tick()) {
      double weight = 1;
      from = output.offset();
      for (size_t k = 0; k < tables.size(); ++k) {
        const int64_t position = output.index()[op.axes[k].axis];
        const auto entry =
            static_cast<size_t>(position * tables[k].taps + tap.index()[static_cast<int64_t>(k)]);
        from += tables[k].index[entry] * strides[op.axes[k].axis];
        weight *= tables[k].weight[entry];
        outside = outside || tables[k].outside[static_cast<size_t>(position)];
      }
      sum += weight * x.get<double>(from);
    }
    if (outside) {
      set_saturated(y, i, op.outside_value);
    } else if (terms == 1) {
      copy(x, from, y, i);
    } else {
      set_saturated(y, i, is_float(y.dtype) ? sum : as_integer(op, sum));
    }
  }
}

}  // namespace

Plan plan(const op::Resize& op, const BindContext& context) {
  const Dims& input = context.inputs[0];
  if (element_count(input) == 0) {
    fail(Code::kInvalidInput, "cannot resize the empty ", input, " to ", context.outputs[0]);
  }
  std::vector<Resampling> tables;
  tables.reserve(op.axes.size());
  for (const op::Resize::Axis& axis : op.axes) {
    tables.push_back(resampling(op, axis, input[axis.axis], context.outputs[0][axis.axis]));
  }
  return {[&op, tables = std::move(tables)](Call& call) { resize(op, tables, call); }};
}

}  // namespace twite::reference

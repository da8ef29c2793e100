#include "backends/reference/fold.h"
#include "backends/reference/plan.h"
#include "backends/reference/ranking.h"
#include "base/checked.h"

namespace twite::reference {

Plan plan(const op::Reduce& op, const BindContext& /*context*/) {
  return {[&op](Call& call) {
    const Input x = call.in(0);
    const Output y = call.out();
    Dims reduced = Dims::filled(x.rank(), 1);
    for (const int64_t axis : op.axes) reduced[axis] = x.shape[axis];
    const int64_t terms = element_count(reduced);
    Cursor outer(y.shape, dense_strides(x.shape));
    Cursor inner(reduced, dense_strides(x.shape));
    with_number_type(x.dtype, [&]<class Number>(Number) {
      for (int64_t i = 0, count = y.count(); i < count; ++i, call.tick()) {
        const int64_t first = outer.next();
        Fold<Number> fold(op.reduction, x.dtype);
        for (int64_t term = 0; term < terms; ++term, call.tick()) {
          fold.take(x.get<Number>(first + inner.next()));
        }
        y.set(i, op.reduction == Reduction::kMean ? fold.mean(terms) : fold.value());
      }
    });
  }};
}

Plan plan(const op::ArgReduce& op, const BindContext& /*context*/) {
  return {[&op](Call& call) {
    const Input x = call.in(0);
    const Lines lines(x.shape, op.axis);
    const bool has_nan = is_float(x.dtype);
    for (int64_t line = 0; line < lines.count; ++line) {
      const int64_t first = lines.at(line, 0);
      int64_t best = 0;
      uint64_t best_merit = 0;
      for (int64_t i = 0; i < lines.length; ++i, call.tick()) {
        const uint64_t key = order_key(x, first + i * lines.stride);
        const uint64_t merit = op.largest || (has_nan && key == kNanKey) ? key : ~key;
        if (merit > best_merit || (op.last && merit == best_merit)) {
          best = i;
          best_merit = merit;
        }
      }
      call.out().set(line, best);
    }
  }};
}

Plan plan(const op::Cumulative& op, const BindContext& /*context*/) {
  return {[&op](Call& call) {
    const Input x = call.in(0);
    const Output y = call.out();
    const Lines lines(x.shape, op.axis);
    with_number_type(x.dtype, [&]<class Number>(Number) {
      for (int64_t line = 0; line < lines.count; ++line) {
        Fold<Number> fold(op.reduction, x.dtype);
        for (int64_t i = 0; i < lines.length; ++i, call.tick()) {
          const int64_t at = lines.at(line, op.reverse ? lines.length - 1 - i : i);
          const Number before = fold.value();
          fold.take(x.get<Number>(at));
          y.set(at, op.exclusive ? before : fold.value());
        }
      }
    });
  }};
}

Plan plan(const op::TopK& op, const BindContext& context) {
  const auto run = [&op](Call& call) {
    const Input x = call.in(0);
    const Lines lines(x.shape, op.axis);
    const Lines tops(call.out().shape, op.axis);
    auto* ranked = call.scratch<Ranked>();
    for (int64_t line = 0; line < lines.count; ++line) {
      const int64_t first = lines.at(line, 0);
      for (int64_t i = 0; i < lines.length; ++i, call.tick()) {
        const uint64_t key = order_key(x, first + i * lines.stride);
        ranked[i] = {op.largest ? key : ~key, i};
      }
      Ranking ranking(ranked, lines.length);
      for (int64_t i = 0; i < tops.length; ++i, call.tick()) {
        const int64_t index = ranking.take_best();
        copy(x, first + index * lines.stride, call.out(0), tops.at(line, i));
        call.out(1).set(tops.at(line, i), index);
      }
    }
  };
  return {run, checked_mul(context.inputs[0][op.axis], kNumbersInRanked)};
}

}  // namespace twite::reference

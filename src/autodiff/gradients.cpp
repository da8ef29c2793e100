#include "autodiff/gradients.h"

#include <algorithm>

namespace twite::autodiff {
namespace {

// Equal sizes can be different expressions. This gives the term x's.
Value with_sizes_of(Value term, Value x) {
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (term.size(axis) == 1) shape[axis] = 1;
  }
  return make::reshape(term, shape);
}

Value zeros_along(Value x, int axis, const Size& count) {
  Shape shape = x.shape();
  shape[axis] = count;
  return make::broadcast(make::scalar_like(x, 0), shape);
}

}  // namespace

void Gradients::add(Value x, Value term) {
  Value& sum = terms_[x.id()].sum;
  term = with_sizes_of(term, x);
  sum = sum ? sum + term : term;
}

void Gradients::add_part(Value x, int axis, const Size& start, Value term) {
  terms_[x.id()].parts.push_back({axis, start, term});
}

void Gradients::add_gathered(Value x, const op::Gather& gather, Value indices, Value term) {
  terms_[x.id()].gathered.push_back(
      {{gather.axis, gather.elementwise, op::Scatter::Combine::kAdd}, indices, term});
}

// Takes a row of parts that do not overlap out of `parts`, and fills the gaps with zeros.
Value Gradients::join_parts(Value x, std::vector<Part>& parts) {
  const int axis = parts.back().axis;
  std::vector<Value> row;
  Size end = 0;
  for (;;) {
    auto next = parts.end();
    for (auto part = parts.begin(); part != parts.end(); ++part) {
      const bool fits =
          part->axis == axis && (row.empty() || prove_at_most(end, part->start) == true);
      if (fits && (next == parts.end() || prove_at_most(part->start, next->start) == true)) {
        next = part;
      }
    }
    if (next == parts.end()) break;
    if (next->start != end) row.push_back(zeros_along(x, axis, next->start - end));
    row.push_back(next->term);
    end = next->start + next->term.size(axis);
    parts.erase(next);
  }
  if (end != x.size(axis)) row.push_back(zeros_along(x, axis, x.size(axis) - end));
  return make::concat(row, axis);
}

Value Gradients::take(Value x) {
  const auto found = terms_.find(x.id());
  if (found == terms_.end()) return {};
  Terms& terms = found->second;
  while (!terms.parts.empty()) add(x, join_parts(x, terms.parts));
  Value sum = terms.sum;
  for (const Gathered& each : terms.gathered) {
    sum = x.builder().add(each.scatter, {written_out(sum, x), each.indices, each.term});
  }
  terms_.erase(x.id());
  return sum;
}

Value filled_like(Value x, double number) {
  return make::broadcast(make::scalar_like(x, number), x.shape());
}

Value written_out(Value gradient, Value x) {
  return gradient ? make::broadcast(gradient, x.shape()) : filled_like(x, 0);
}

Value sum_to(Value gradient, const Shape& wide, const Shape& narrow) {
  Builder& builder = gradient.builder();
  Dims summed;
  Size repeats = 1;
  for (int axis = 0; axis < gradient.rank(); ++axis) {
    if (narrow[axis] != 1) {
      builder.require_equal(narrow[axis], wide[axis], "the gradient does not expect a broadcast");
    } else if (gradient.size(axis) == 1) {
      repeats = repeats * wide[axis];
    } else {
      summed.push_back(axis);
    }
  }
  const Value sum = make::reduce(gradient, Reduction::kSum, summed);
  return repeats == 1 ? sum : sum * make::cast(make::size(builder, repeats), sum.dtype());
}

}  // namespace twite::autodiff

// Choosing elements by their places, and the sizes that those are computed from.
#include "formats/caffe2/call.h"
#include "formats/lowering/margins.h"

namespace twite::caffe2 {
namespace {

Value shape_of(Call& call) {
  const Value x = call.input(0);
  Shape chosen;
  for (const int64_t axis : call.op.integers("axes")) chosen.push_back(x.size(axis));
  return make::sizes(call.builder, chosen.empty() ? x.shape() : chosen);
}

Value size_of(Call& call) { return make::size(call.builder, product(call.input(0).shape())); }

// As Python would write it: here -1 is the end of the axis, and not its last element.
Size slice_end(Builder& builder, const Size& index, const Size& size) {
  if (index == -1) return size;
  if (prove_at_most(index, -1) == true) return index + 1;
  builder.require_at_most(0, index, "the end of a slice is negative");
  return index;
}

Value slice(Call& call) {
  const Value x = call.input(0);
  const Shape starts = call.sizes(1, "starts");
  const Shape ends = call.sizes(2, "ends");
  expect(starts.size() == ends.size() && std::ssize(starts) <= x.rank(), "it has ", starts.size(),
         " starts and ", ends.size(), " ends for ", x.type());
  op::Slice part = lowering::whole(x);
  for (int axis = 0; axis < std::ssize(starts); ++axis) {
    lowering::narrow(call.builder, part, axis, slice_end(call.builder, starts[axis], x.size(axis)),
                     slice_end(call.builder, ends[axis], x.size(axis)), 1);
  }
  return call.builder.add(std::move(part), {x});
}

Value gather(Call& call) {
  const Value x = call.input(0);
  return make::gather(x, call.input(1), call.axis(x.rank(), call.form.row->detail));
}

Value scatter_assign(Call& call) {
  const Value x = call.input(0, 1);
  const Value indices = call.input(1);
  Shape rows = x.shape();
  rows[0] = product(indices.shape());
  return call.builder.add(
      op::Scatter{}, {x, make::reshape(indices, {rows[0]}), make::reshape(call.input(2), rows)});
}

constexpr Operator kIndexingOperators[] = {
    {"BatchGather", gather, 2, kProduct, "axis match_outer=0", 1},
    {"Gather", gather, 2, kProduct, "axis match_outer=0 wrap_indices"},
    {"ScatterAssign", scatter_assign, 3},
    {"Shape", shape_of, 1, 0, "axes"},
    {"Size", size_of, 1},
    {"Slice", slice, 3, kMoves | kInt8, "ends starts"},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace twite::caffe2

// Operators that read elements at computed places.
#include <algorithm>

#include "formats/lowering/selection.h"
#include "formats/lowering/shapes.h"
#include "formats/tflite/weights.h"

namespace twite::tflite {
namespace {

Value gathered_rows(Value table, Value indices) {
  return table.builder().add(op::Gather{.from_end = false}, {table, indices});
}

// The first `batch_dims` axes of x and of the indices go together.
Value gathered_in_batches(Value x, Value indices, int axis, int batch_axes) {
  Builder& builder = x.builder();
  for (int i = 0; i < batch_axes; ++i) {
    builder.require_equal(indices.size(i), x.size(i), "the batch axes differ");
  }
  const Shape outer = sizes_between(x, 0, axis);
  const Shape chosen = sizes_between(indices, batch_axes, indices.rank());
  const Shape inner = sizes_between(x, axis + 1, x.rank());
  const Size batches = product(sizes_between(x, 0, batch_axes));
  const Size between = product(sizes_between(x, batch_axes, axis));

  const Value within =
      checked_indices(make::reshape(indices, {batches, 1, product(chosen)}), x.size(axis), false);
  const Value starts = make::iota(builder, product(outer)) * make::size(builder, x.size(axis));
  const Value rows = make::reshape(starts, {batches, between, 1}) + within;
  const Value table = make::reshape(x, {product(outer) * x.size(axis), product(inner)});
  Shape shape = outer;
  shape.insert(shape.end(), chosen.begin(), chosen.end());
  shape.insert(shape.end(), inner.begin(), inner.end());
  return make::reshape(make::gather(table, rows, 0), shape);
}

// A table of 4-bit elements gives bytes.
Value as_output(const Call& call, Value stored) {
  return dtype_bits(stored.dtype()) < 8 ? make::cast(stored, call.output_info().dtype) : stored;
}

Results gather(const Call& call) {
  const Value x = call.raw(0, 1);
  const Value indices = call.indices(1);
  const int axis = make::axis_in(call.integer(0), x.rank());
  const int64_t batch_axes = call.integer(1) + (call.integer(1) < 0 ? indices.rank() : 0);
  expect(batch_axes >= 0 && batch_axes <= std::min(axis, indices.rank()), "batch_dims is ",
         call.integer(1), ", which does not fit its axis and its indices");
  return {as_output(
      call, batch_axes == 0 ? call.builder().add(op::Gather{axis, false, false}, {x, indices})
                            : gathered_in_batches(x, indices, axis, static_cast<int>(batch_axes)))};
}

Results gather_nd(const Call& call) {
  call.raw(1, 1);
  const auto [x, indices] =
      merge_indexed_axes(call.raw(0, 1), make::cast(call.indices(1), DType::kI64), 0);
  return {gathered_rows(x, indices)};
}

// (indices, table)
Results embedding_lookup(const Call& call) {
  const Value stored = call.raw(1, 1);
  if (is_float(call.output_info().dtype)) {
    return {gathered_rows(real_weights(call, 1, true), call.indices(0))};
  }
  return {as_output(call, gathered_rows(stored, call.indices(0)))};
}

// (ids, places [ids, rank], the dense shape, weights, table). Each id stands at a place in a sparse
// tensor, and the rows of those along its last axis are combined.
Results embedding_lookup_sparse(const Call& call) {
  enum Combiner : uint8_t { kSum, kMean, kSqrtN };
  Builder& builder = call.builder();
  const int64_t combiner = call.choice(0);
  expect(combiner >= kSum && combiner <= kSqrtN, "its combiner is ", combiner);
  Shape shape = call.sizes(2, "the dense shape");
  expect(!shape.empty(), "the dense shape is empty");
  shape.pop_back();
  const Value table = call.floats(4, 1);
  const Shape inner = sizes_between(table, 1, table.rank());
  const Value weights = make::unsqueeze(call.floats(3, 1, 1), {1});
  const Value rows =
      make::reshape(gathered_rows(table, call.indices(0)), {weights.size(0), product(inner)});

  call.raw(1, 2, 2);
  const Value places =
      make::slice(make::cast(call.indices(1), DType::kI64), 1, 0, std::ssize(shape));
  const Value zero = make::scalar_like(rows, 0);
  const Value groups = merge_indexed_axes(make::broadcast(zero, shape), places, 0).indices;
  const auto summed = [&](Value each) {
    return builder.add(op::Scatter{.combine = op::Scatter::Combine::kAdd},
                       {make::broadcast(zero, {product(shape), each.size(1)}), groups, each});
  };
  Value result = summed(rows * weights);
  if (combiner != kSum) {
    const Value divisor =
        combiner == kMean ? summed(weights) : make::map(summed(weights * weights), UnaryFn::kSqrt);
    result = make::select(make::binary(BinaryFn::kEqual, divisor, zero), result, result / divisor);
  }
  shape.insert(shape.end(), inner.begin(), inner.end());
  return {make::reshape(result, shape)};
}

constexpr Operator kIndexingOperators[] = {
    {"EMBEDDING_LOOKUP", embedding_lookup, 2},
    {"EMBEDDING_LOOKUP_SPARSE", embedding_lookup_sparse, 5, 20, 1},
    {"GATHER", gather, 2, 23, 2, Complex::kByParts},
    {"GATHER_ND", gather_nd, 2, 0, 0, Complex::kByParts},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace twite::tflite

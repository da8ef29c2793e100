// Reading and writing elements at places that tensors give.

#include "formats/aten/algebra.h"
#include "formats/lowering/selection.h"

namespace twite::aten {
namespace {

using Combine = op::Scatter::Combine;

Value indices_in(const Call& call, const char* name) {
  const Value indices = call.tensor(name);
  expect(is_integer(indices.dtype()), "argument ", name, " must be integers, not ",
         indices.dtype());
  return make::cast(indices, DType::kI64);
}

// ---- x[a, :, b]

// The same indexing as one gather from x, with the indexed axes brought together and merged.
struct MergedIndex {
  Dims order;      // The transpose of x that brings them together.
  Shape arranged;  // Its shape.
  Value x;
  int axis = 0;
  Value indices;
};

bool is_mask(Value index) {
  return index && (index.dtype() == DType::kBool || index.dtype() == DType::kU8);
}

// An index or none for each leading axis. A mask stands for the coordinates of its true elements.
std::vector<Value> indices_by_axis(const Call& call, Value x) {
  std::vector<Value> by_axis;
  for (Value index : call.tensors("indices")) {
    if (!is_mask(index)) {
      expect(!index || is_integer(index.dtype()), "an index must be integers or bools");
      by_axis.push_back(index ? make::cast(index, DType::kI64) : index);
      continue;
    }
    if (index.rank() == 0) fail(Code::kUnsupported, "a mask without axes, as an index");
    for (int i = 0; i < index.rank(); ++i) {
      call.builder().require_equal(index.size(i), x.size(std::ssize(by_axis) + i),
                                   "the mask does not have the size of the axis that it indexes");
    }
    for (Value along : coordinates_of(nonzero_positions(index), index.shape()))
      by_axis.push_back(along);
  }
  expect(std::ssize(by_axis) <= x.rank(), "there are too many indices for ", x.type());
  return by_axis;
}

MergedIndex merge_indices(const Call& call) {
  const Value x = call.self();
  const std::vector<Value> by_axis = indices_by_axis(call, x);
  Dims indexed;
  for (int axis = 0; axis < std::ssize(by_axis); ++axis) {
    if (by_axis[axis]) indexed.push_back(axis);
  }
  expect(!indexed.empty(), "it has no index");

  MergedIndex merged{.order = Dims::range(x.rank()), .axis = static_cast<int>(indexed[0])};
  if (indexed.back() - indexed[0] >=
      indexed.size()) {  // As in NumPy, axes that lie apart go first.
    merged.axis = 0;
    merged.order = indexed;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (!indexed.contains(axis)) merged.order.push_back(axis);
    }
  }
  Size count = 1;
  for (int64_t axis : indexed) {
    const Size size = x.size(axis);
    const Value index = indexed.size() > 1 ? checked_indices(by_axis[axis], size) : by_axis[axis];
    merged.indices = merged.indices ? merged.indices * like(size, index) + index : index;
    count = count * size;
  }
  const Value arranged = make::transpose(x, merged.order);
  merged.arranged = arranged.shape();
  merged.x = make::reshape(arranged,
                           joined(joined(sizes_between(arranged, 0, merged.axis), {count}),
                                  sizes_between(arranged, merged.axis + indexed.size(), x.rank())));
  return merged;
}

Results index_tensor(const Call& call) {
  const MergedIndex merged = merge_indices(call);
  return {make::gather(merged.x, merged.indices, merged.axis)};
}

// Where the mask is false, an index may lie outside.
Results masked_index(const Call& call) {
  const Value x = call.self();
  Argument::List inside;
  for (Value index : call.tensors("indices")) {
    const Size size = x.size(std::ssize(inside));
    inside.emplace_back();
    if (index)
      inside.back().held = smaller(larger(index, like(-size, index)), like(size - 1, index));
  }
  const Value read = index_tensor(call.with("indices", {inside}))[0];
  return {choose(call.tensor("mask"), read, call.value("fill", x.dtype()))};
}

// Axes of size 1 in front do not count, as in an assignment.
Value assigned(Value values, const Shape& shape) {
  while (values.rank() > std::ssize(shape)) values = make::squeeze(values, {0});
  return make::broadcast(values, shape);
}

Results index_put(const Call& call) {
  const Value x = call.self();
  const Value values = call.value("values", x.dtype());
  const bool adds = call.flag("accumulate");

  // x[mask] = number needs no size that depends on the data.
  const std::vector<Value> indices = call.tensors("indices");
  const auto skipped = std::count(indices.begin(), indices.end(), Value());
  if (skipped + 1 == std::ssize(indices) && is_mask(indices.back()) &&
      product(values.shape()) == 1) {
    Shape shape = joined(Shape(static_cast<size_t>(skipped), 1), indices.back().shape());
    expect(std::ssize(shape) <= x.rank(), "the mask has too many axes for ", x.type());
    for (auto axis = skipped; axis < std::ssize(shape); ++axis) {
      call.builder().require_equal(shape[axis], x.size(axis), "the mask does not fit the input");
    }
    shape.resize(static_cast<size_t>(x.rank()), 1);
    const Value number = make::reshape(values, {});
    return {choose(make::reshape(truth_of(indices.back()), shape), adds ? x + number : number, x)};
  }

  const MergedIndex merged = merge_indices(call);
  const Shape shape = make::gather(merged.x, merged.indices, merged.axis).shape();
  const Value y =
      call.builder().add(op::Scatter{merged.axis, false, adds ? Combine::kAdd : Combine::kReplace},
                         {merged.x, merged.indices, assigned(values, shape)});
  return {make::transpose(make::reshape(y, merged.arranged), inverse_permutation(merged.order))};
}

// ---- Along one axis

Value rows_of_table(const Call& call, Value indices) {
  Builder& builder = call.builder();
  const Value table = call.tensor("weight", 2, 2);
  const Value rows = builder.add(op::Gather{.from_end = false}, {table, indices});
  if (!call.flag("scale_grad_by_freq")) return rows;
  const Value counts = builder.add(op::Scatter{0, false, Combine::kAdd},
                                   {filled(rows, 0, {table.size(0), 1}), indices,
                                    filled(rows, 1, joined(indices.shape(), {1}))});
  return with_gradient_of(rows, rows / make::gather(counts, indices, 0));
}

Results embedding(const Call& call) {
  const Value indices = indices_in(call, "indices");
  const Value rows = rows_of_table(call, indices);
  if (!call.has("padding_idx") || call.integer("padding_idx") < 0) return {rows};
  const Value padding = equals(indices, call.value("padding_idx", indices.dtype()));
  return {with_gradient_of(rows, choose(make::unsqueeze(padding, {-1}), 0, rows))};
}

Results index_select(const Call& call) {
  const Value x = call.self();
  const op::Gather gather{.axis = call.axis("dim", x.rank()), .from_end = false};
  const Value y = call.builder().add(gather, {with_an_axis(x), flat(indices_in(call, "index"))});
  return {x.rank() == 0 ? make::reshape(y, {}) : y};
}

Results gather_elements(const Call& call) {
  const Value x = with_an_axis(call.self());
  const Value indices = indices_in(call, "index");
  const op::Gather gather{call.axis("dim", x.rank()), true, false};
  return {make::reshape(call.builder().add(gather, {x, with_an_axis(indices)}), indices.shape())};
}

Results take(const Call& call) {
  return {make::gather(flat(call.self()), indices_in(call, "index"), 0)};
}

Results take_along(const Call& call) {
  const Value x = call.self();
  const Value indices = indices_in(call, "indices");
  if (!call.has("dim")) return {make::gather(flat(x), flat(indices), 0)};
  expect(x.rank() > 0 && x.rank() == indices.rank(), "the indices do not have the input's rank");
  const int axis = call.axis("dim", x.rank());
  Shape others = x.shape();
  others[axis] = 1;
  const Shape result = make::broadcast_shapes(call.builder(), others, indices.shape());
  others = result;
  others[axis] = x.size(axis);
  return {call.builder().add(op::Gather{axis, true},
                             {make::broadcast(x, others), make::broadcast(indices, result)})};
}

// A scatter by the call's `reduce`, if it has one. Without include_self, a place that is written
// starts from the reduction's identity.
Value scatter_reducing(const Call& call, op::Scatter scatter, Value indices, Value updates) {
  Value x = with_an_axis(call.self());
  indices = checked_indices(indices, x.size(scatter.axis), false);
  const auto write = [&](Value target, Value source, Combine combine) {
    scatter.combine = combine;
    return call.builder().add(scatter, {target, indices, source});
  };
  Combine combine = scatter.combine;
  if (call.has("reduce")) {
    combine = call.choice<Combine>("reduce", {{"add", Combine::kAdd},
                                              {"sum", Combine::kAdd},
                                              {"mean", Combine::kAdd},
                                              {"multiply", Combine::kMul},
                                              {"prod", Combine::kMul},
                                              {"amin", Combine::kMin},
                                              {"amax", Combine::kMax}});
  }
  const bool includes_self = !call.has("include_self") || call.flag("include_self");
  if (!includes_self) {
    const bool extreme = combine == Combine::kMin || combine == Combine::kMax;
    double identity = combine == Combine::kMul ? 1 : 0;
    if (extreme) identity = combine == Combine::kMin ? kInf : -kInf;
    // Integers have no infinity, but any of the updates will do.
    const bool borrows = extreme && !is_float(x.dtype());
    x = write(x, borrows ? updates : filled(x, identity, updates.shape()), Combine::kReplace);
  }
  Value y = write(x, updates, combine);
  if (call.has("reduce") && call.text("reduce") == "mean") {
    const Value count = larger(write(filled(x, includes_self ? 1 : 0, x.shape()),
                                     filled(x, 1, updates.shape()), Combine::kAdd),
                               1);
    y = (is_float(y.dtype()) ? y : y - make::binary(BinaryFn::kMod, y, count)) / count;
  }
  return make::reshape(y, call.self().shape());
}

// The source may be a number, or larger than the indices.
template <Combine How>
Results scatter_elements(const Call& call) {
  const Value indices = with_an_axis(indices_in(call, "index"));
  Value updates = to_value(call.builder(), call[3], call.self().dtype());
  if (updates.rank() == 0) updates = make::broadcast(updates, indices.shape());
  for (int axis = 0; axis < indices.rank(); ++axis) {
    updates = make::slice(updates, axis, 0, indices.size(axis));
  }
  return {
      scatter_reducing(call, {call.axis("dim", call.self().rank()), true, How}, indices, updates)};
}

template <Combine How>
Results scatter_slices(const Call& call) {
  const Value x = with_an_axis(call.self());
  const int axis = call.axis("dim", x.rank());
  Value indices = flat(indices_in(call, "index"));
  if (call.has("value"))
    indices = checked_indices(indices, x.size(axis));  // Only index_fill admits negatives.
  Value updates = to_value(call.builder(), call[3], x.dtype());
  if (call.has("alpha") && call.real("alpha") != 1)
    updates = updates * call.value("alpha", x.dtype());
  Shape shape = x.shape();
  shape[axis] = indices.size(0);
  return {scatter_reducing(call, {axis, false, How}, indices, make::broadcast(updates, shape))};
}

Results one_hot(const Call& call) {
  Builder& builder = call.builder();
  const Value indices = indices_in(call, "self");
  Size classes = call.size("num_classes");
  if (classes == -1)
    classes = builder.measure(make::reduce(flat(indices), Reduction::kMax, {0}) + 1)[0];
  return {equals(make::unsqueeze(checked_indices(indices, classes, false), {-1}),
                 make::iota(builder, classes))};
}

// Only the first result, the bags, is of use without gradients.
Results embedding_bag(const Call& call) {
  enum Mode : int64_t { kSumBag, kMeanBag, kMaxBag };
  Builder& builder = call.builder();
  const Value indices = flat(indices_in(call, "indices"));
  const Value offsets = flat(indices_in(call, "offsets"));
  const Size bags = offsets.size(0) - (call.flag("include_last_offset") ? 1 : 0);
  Value rows = as_real(rows_of_table(call, indices));
  if (call.has("per_sample_weights")) {
    rows = rows * make::unsqueeze(flat(call.value("per_sample_weights", rows.dtype())), {1});
  }
  // One bag more takes the padding.
  Value bag = insertion_places(offsets, make::iota(builder, indices.size(0)), true) - 1;
  if (call.has("padding_idx") && call.integer("padding_idx") >= 0) {
    bag = choose(equals(indices, call.value("padding_idx", DType::kI64)), like(bags, bag), bag);
  }
  const auto collect = [&](Value items, Combine combine, double start) {
    const Value all = builder.add(op::Scatter{0, false, combine},
                                  {filled(items, start, {bags + 1, items.size(1)}), bag, items});
    return make::slice(all, 0, 0, bags);
  };
  const int64_t mode = call.integer("mode");
  expect(mode >= kSumBag && mode <= kMaxBag, "there is no mode ", mode);
  if (mode == kSumBag) return {collect(rows, Combine::kAdd, 0)};
  const Value count = collect(filled(rows, 1, {rows.size(0), 1}), Combine::kAdd, 0);
  if (mode == kMeanBag) return {collect(rows, Combine::kAdd, 0) / larger(count, 1)};
  return {choose(equals(count, 0), 0, collect(rows, Combine::kMax, -kInf))};
}

// ---- By masks

Value as_rows(Value places, Value x) {
  const Value column = make::unsqueeze(places, {1});
  return x.rank() == 0 ? make::slice(column, 1, 0, 0)
                       : make::concat(coordinates_of(column, x.shape()), 1);
}

Results nonzero_rows(const Call& call) {
  return {as_rows(nonzero_positions(call.self()), call.self())};
}

Results nonzero_lists(const Call& call) {
  const Value x = with_an_axis(call.self());
  return coordinates_of(nonzero_positions(x), x.shape());
}

Results nonzero_static(const Call& call) {
  Builder& builder = call.builder();
  const Value x = call.self();
  const Results found = builder.add_many(op::NonZero{}, {&x, 1});
  const Size rows = call.size("size");
  const Value places =
      make::slice(make::concat(std::array{found[0], filled(found[0], 0, {rows})}, 0), 0, 0, rows);
  return {choose(below(positions(builder, rows, 0, 2), found[1]), as_rows(places, x),
                 call.real("fill_value"))};
}

Results masked_select(const Call& call) {
  const Value mask = call.tensor("mask");
  const Shape shape = make::broadcast_shapes(call.builder(), call.self().shape(), mask.shape());
  return {make::gather(flat(make::broadcast(call.self(), shape)),
                       nonzero_positions(make::broadcast(mask, shape)), 0)};
}

Results masked_scatter(const Call& call) {
  Builder& builder = call.builder();
  const Value x = call.self();
  const Shape shape = make::broadcast_shapes(builder, x.shape(), call.tensor("mask").shape());
  const Value mask = make::broadcast(call.value("mask", DType::kBool), shape);
  const Value turn = builder.add(op::Cumulative{}, {make::cast(flat(mask), DType::kI64)});
  const Value source =
      make::concat(std::array{filled(x, 0, {1}), flat(call.value("source", x.dtype()))}, 0);
  return {choose(mask, make::reshape(make::gather(source, turn, 0), shape), x)};
}

constexpr Operator kIndexingOperators[] = {
    {"_unsafe_masked_index", masked_index, "self mask indices fill"},
    {"embedding", embedding, "weight indices padding_idx=-1 scale_grad_by_freq=False sparse=False"},
    {"embedding_bag embedding_bag.padding_idx _embedding_bag _embedding_bag_forward_only",
     embedding_bag,
     "weight indices offsets scale_grad_by_freq=False mode=0 sparse=False per_sample_weights=None "
     "include_last_offset=False padding_idx=-1"},
    {"gather", gather_elements, "self dim index sparse_grad=False"},
    {"index.Tensor _unsafe_index.Tensor", index_tensor, "self indices"},
    {"index_add", scatter_slices<Combine::kAdd>, "self dim index source alpha=1"},
    {"index_copy", scatter_slices<Combine::kReplace>, "self dim index source"},
    {"index_fill.int_Scalar index_fill.int_Tensor", scatter_slices<Combine::kReplace>,
     "self dim index value"},
    {"index_put _unsafe_index_put", index_put, "self indices values accumulate=False"},
    {"index_reduce", scatter_slices<Combine::kReplace>,
     "self dim index source reduce include_self=True"},
    {"index_select", index_select, "self dim index"},
    {"masked_scatter", masked_scatter, "self mask source"},
    {"masked_select", masked_select, "self mask"},
    {"nonzero argwhere", nonzero_rows, "self"},
    {"nonzero_numpy", nonzero_lists, "self"},
    {"nonzero_static", nonzero_static, "self size fill_value=-1"},
    {"one_hot", one_hot, "self num_classes=-1"},
    {"scatter.src scatter.reduce scatter_reduce.two", scatter_elements<Combine::kReplace>,
     "self dim index src reduce=None include_self=True"},
    {"scatter.value scatter.value_reduce", scatter_elements<Combine::kReplace>,
     "self dim index value reduce=None"},
    {"scatter_add", scatter_elements<Combine::kAdd>, "self dim index src"},
    {"take", take, "self index"},
    {"take_along_dim", take_along, "self indices dim=None"},
    {"where", nonzero_lists, "condition"},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace twite::aten

// Sorting, and what follows from an order: medians, searches and distinct elements.

#include "formats/aten/algebra.h"
#include "formats/lowering/selection.h"

namespace twite::aten {
namespace {

// The first k values along an axis, and their places. Every sort here is stable.
Results sorted_along(Value x, int axis, const Size& k, bool descending) {
  const Value list = with_an_axis(x);
  Results results = x.builder().add_many(op::TopK{axis, k, descending}, {&list, 1});
  if (x.rank() > 0) return results;
  return {make::reshape(results[0], {}), make::reshape(results[1], {})};
}

Results sort_elements(const Call& call) {
  const Value x = call.self();
  const int axis = call.axis("dim", x.rank());
  return sorted_along(x, axis, with_an_axis(x).size(axis), call.flag("descending"));
}

Results sorting_places(const Call& call) { return {sort_elements(call)[1]}; }

Results sort_rows(const Call& call) {
  return {sorted_along(call.self(), 0, with_an_axis(call.self()).size(0), false)[0]};
}

Results top_k(const Call& call) {
  const Value x = call.self();
  return sorted_along(x, call.axis("dim", x.rank()), call.size("k"), call.flag("largest"));
}

Results kth_value(const Call& call) {
  const Value x = call.tensor("self", 1);
  const int axis = call.axis("dim", x.rank());
  const Size k = call.size("k");
  Results results = sorted_along(x, axis, k, false);
  for (Value& result : results) {
    result = kept_as_asked(call, make::slice(result, axis, k - 1, 1), {axis});
  }
  return results;
}

// The lower of the two middle elements. NaN sorts last, and wins unless it is skipped.
template <bool SkipsNan>
Results median(const Call& call) {
  const Value x = call.has("dim") ? call.tensor("self", 1) : flat(call.self());
  const int axis = call.has("dim") ? call.axis("dim", x.rank()) : 0;
  const Value numbers = make::reduce(make::cast(~is_nan(x), DType::kI64), Reduction::kSum, {axis});
  Value place = larger(numbers - 1, 0) / 2;
  if (!SkipsNan) place = choose(equals(numbers, like(x.size(axis), numbers)), place, numbers);
  Results results = sorted_along(x, axis, x.size(axis), false);
  for (Value& result : results) {
    result =
        kept_as_asked(call, call.builder().add(op::Gather{axis, true}, {result, place}), {axis});
  }
  if (!call.has("dim")) results.pop_back();
  return results;
}

Results quantile(const Call& call) {
  const Value input = call.self();
  const Value x = call.has("dim")
                      ? make::move_axis(with_an_axis(input), call.axis("dim", input.rank()), 0)
                      : flat(input);
  const Value sorted = sorted_along(x, 0, x.size(0), false)[0];
  const Value shares = call.value("q", x.dtype());
  const Value rank = flat(shares) * like(x.size(0) - 1, x);
  const auto at = [&](UnaryFn rounding) {
    return make::gather(sorted, make::cast(make::map(rank, rounding), DType::kI64), 0);
  };
  const std::string_view way = call.text("interpolation");
  Value y = at(way == "higher"    ? UnaryFn::kCeil
               : way == "nearest" ? UnaryFn::kRound
                                  : UnaryFn::kFloor);
  if (way == "linear" || way == "midpoint") {
    const Value past = make::along_axis(rank - make::map(rank, UnaryFn::kFloor), 0, x.rank());
    y = y + (at(UnaryFn::kCeil) - y) * (way == "linear" ? past : make::scalar_like(y, 0.5));
  } else {
    expect(way == "lower" || way == "higher" || way == "nearest", "there is no interpolation ",
           quote(way));
  }
  y = choose(is_nan(make::slice(sorted, 0, x.size(0) - 1, 1)), kNan, y);
  Shape shape = input.shape();
  Dims axes = reduced_axes(call, input.rank());
  for (int64_t& axis : axes) {
    shape[axis] = 1;
    axis += shares.rank();
  }
  return {kept_as_asked(call, make::reshape(y, joined(shares.shape(), shape)), axes)};
}

Results bucketize(const Call& call) {
  const DType dtype = call.promoted({"self", "boundaries"});
  return {insertion_places(call.value("boundaries", dtype), call.value("self", dtype),
                           call.flag("right"))};
}

Results search_sorted(const Call& call) {
  const DType dtype = call.promoted({"sorted_sequence", "self"});
  Value sorted = call.value("sorted_sequence", dtype);
  if (call.has("sorter")) {
    sorted =
        call.builder().add(op::Gather{sorted.rank() - 1, true}, {sorted, call.tensor("sorter")});
  }
  const bool right = call.flag("right") || call.text("side") == "right";
  return {insertion_places(sorted, call.value("self", dtype), right)};
}

template <GroupOrder How>
Results distinct_elements(const Call& call) {
  const Value x = call.has("dim") ? call.self() : flat(call.self());
  const int axis = call.has("dim") ? call.axis("dim", x.rank()) : 0;
  const Groups groups = groups_along(x, axis, How);
  const Value none = make::iota(call.builder(), 0);
  const Value inverse =
      call.has("dim") ? groups.inverse : make::reshape(groups.inverse, call.self().shape());
  return {make::gather(x, groups.first, axis), call.flag("return_inverse") ? inverse : none,
          call.flag("return_counts") ? groups.counts : none};
}

Results bin_count(const Call& call) {
  Builder& builder = call.builder();
  const Value bins = make::cast(call.tensor("self", 1, 1), DType::kI64);
  const Value needed =
      larger(make::reduce(bins, Reduction::kMax, {0}) + 1, like(call.size("minlength"), bins));
  const Size count = builder.measure(needed)[0];
  const Value weights =
      call.has("weights") ? widened(call.tensor("weights")) : filled(bins, 1, bins.shape());
  return {builder.add(op::Scatter{0, false, op::Scatter::Combine::kAdd},
                      {filled(weights, 0, {count}), checked_indices(bins, count, false), weights})};
}

Results histogram_counts(const Call& call) {
  const Value x = flat(as_real(call.self()));
  const int64_t bins = call.integer("bins");
  Value low = call.value("min", x.dtype());
  Value high = call.value("max", x.dtype());
  if (call.real("min") == call.real("max")) {
    low = make::reduce(x, Reduction::kMin, {0});
    high = make::reduce(x, Reduction::kMax, {0});
    const Value margin = like(equals(low, high), x);
    low = low - margin;
    high = high + margin;
  }
  const Value bin = make::cast((x - low) * static_cast<double>(bins) / (high - low), DType::kI64);
  return {call.builder().add(op::Scatter{0, false, op::Scatter::Combine::kAdd},
                             {filled(x, 0, {bins}), clipped(bin, 0, static_cast<double>(bins) - 1),
                              like(at_most(low, x) & at_most(x, high), x)})};
}

constexpr Operator kSortingOperators[] = {
    {"_unique2", distinct_elements<GroupOrder::kSorted>,
     "self sorted=True return_inverse=False return_counts=False"},
    {"argsort", sorting_places, "self dim=-1 descending=False"},
    {"argsort.stable", sorting_places, "self stable dim=-1 descending=False"},
    {"bincount", bin_count, "self weights=None minlength=0"},
    {"bucketize.Tensor bucketize.Scalar", bucketize, "self boundaries out_int32=False right=False"},
    {"histc", histogram_counts, "self bins=100 min=0 max=0"},
    {"kthvalue", kth_value, "self k dim=-1 keepdim=False"},
    {"median median.dim", median<false>, "self dim=None keepdim=False"},
    {"msort", sort_rows, "self"},
    {"nanmedian nanmedian.dim", median<true>, "self dim=None keepdim=False"},
    {"quantile quantile.scalar", quantile, "self q dim=None keepdim=False interpolation=linear"},
    {"searchsorted.Tensor searchsorted.Scalar", search_sorted,
     "sorted_sequence self out_int32=False right=False side=None sorter=None"},
    {"sort", sort_elements, "self dim=-1 descending=False"},
    {"sort.stable", sort_elements, "self stable dim=-1 descending=False"},
    {"topk", top_k, "self k dim=-1 largest=True sorted=True"},
    {"unique_consecutive", distinct_elements<GroupOrder::kNeighbours>,
     "self return_inverse=False return_counts=False dim=None"},
    {"unique_dim", distinct_elements<GroupOrder::kSorted>,
     "self dim sorted=True return_inverse=False return_counts=False"},
};

}  // namespace

std::span<const Operator> sorting_operators() { return kSortingOperators; }

}  // namespace twite::aten

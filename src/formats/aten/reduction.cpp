// Sums, extremes, moments and norms over axes, and their running forms.
#include <array>

#include "formats/aten/algebra.h"

namespace twite::aten {
namespace {

Value reduce_as_asked(const Call& call, Value x, Reduction how) {
  const Dims axes = reduced_axes(call, x.rank());
  return kept_as_asked(call, make::reduce(x, how, axes), axes);
}

// Integers and bools add up in int64, unless the call asks for a type.
Value summands_of(const Call& call) {
  const Value x = self_as_asked(call);
  return call.has("dtype") || is_float(x.dtype()) ? x : make::cast(x, DType::kI64);
}

template <Reduction How>
Results accumulate_axes(const Call& call) {
  return {reduce_as_asked(call, summands_of(call), How)};
}

template <Reduction How>
Results extreme(const Call& call) {
  return {reduce_as_asked(call, call.self(), How)};
}

Results both_extremes(const Call& call) {
  return {extreme<Reduction::kMin>(call)[0], extreme<Reduction::kMax>(call)[0]};
}

// For `any` and `all`, unlike the others, an empty list of axes means none.
template <Reduction How>
Results quantifier(const Call& call) {
  const Value x = truth_of(call.self());
  return {call.has("dim") && call.integers("dim").empty() ? x : reduce_as_asked(call, x, How)};
}

Results count_nonzero(const Call& call) {
  return {reduce_as_asked(call, make::cast(truth_of(call.self()), DType::kI64), Reduction::kSum)};
}

Results nan_sum(const Call& call) {
  const Value x = summands_of(call);
  return {reduce_as_asked(call, choose(is_nan(x), 0, x), Reduction::kSum)};
}

Results nan_mean(const Call& call) {
  const Value sum = as_real(nan_sum(call)[0]);
  return {sum / reduce_as_asked(call, like(~is_nan(call.self()), sum), Reduction::kSum)};
}

Results sum_to_size(const Call& call) {
  const Value x = summands_of(call);
  const Shape shape = call.sizes("size");
  const auto added = x.rank() - static_cast<int>(shape.size());
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis < added || shape[axis - added] == 1) axes.push_back(axis);
  }
  return {make::reshape(make::reduce(x, Reduction::kSum, axes), shape)};
}

Results log_sum_exp(const Call& call) {
  const Value x = as_real(call.self());
  const Dims axes = reduced_axes(call, x.rank());
  const Value largest = make::reduce(x, Reduction::kMax, axes);
  const Value shift = choose(is_inf(largest), 0, largest);
  const Value sum = make::reduce(exp_of(x - shift), Reduction::kSum, axes);
  return {kept_as_asked(call, log_of(sum) + shift, axes)};
}

template <bool Largest>
Results place_of_extreme(const Call& call) {
  const Value x = call.self();
  if (x.rank() == 0) return {make::size(call.builder(), 0)};
  const int axis = call.has("dim") ? call.axis("dim", x.rank()) : 0;
  Value place = call.builder().add(op::ArgReduce{axis, Largest}, {call.has("dim") ? x : flat(x)});
  return {kept_as_asked(call, make::with_rank(place, x.rank()), reduced_axes(call, x.rank()))};
}

template <bool Largest>
Results extreme_and_place(const Call& call) {
  const Value x = call.self();
  const Value best = extreme<Largest ? Reduction::kMax : Reduction::kMin>(call)[0];
  const Value place = place_of_extreme<Largest>(call)[0];
  if (x.rank() == 0) return {best, place};
  // In a tie, the element at that place gets all of the gradient.
  const int axis = call.axis("dim", x.rank());
  const Value index = place.rank() == x.rank() ? place : make::unsqueeze(place, {axis});
  const Value picked = call.builder().add(op::Gather{axis, true}, {x, index});
  return {with_gradient_of(best, make::reshape(picked, best.shape())), place};
}

// Gives the mean too.
template <bool Root>
Results dispersion(const Call& call) {
  const Value x = as_real(call.self());
  const Dims axes = reduced_axes(call, x.rank());
  double correction = call.has("correction") ? call.real("correction") : 1;
  if (call.has("unbiased") && !call.flag("unbiased")) correction = 0;
  auto [mean, variance] = moments_of(x, axes);
  if (correction != 0) {
    Size elements = 1;
    for (int64_t axis : axes) elements = elements * x.size(axis);
    const Value count = like(elements, x);
    variance = variance * (count / larger(count - correction, 0));
  }
  Results results{kept_as_asked(call, Root ? norm_root(variance, 2) : variance, axes)};
  if (call.wants(1)) results.push_back(kept_as_asked(call, mean, axes));
  return results;
}

// ---- Norms

Results norm_of_vectors(const Call& call) {
  const Value x = as_real(self_as_asked(call));
  const Dims axes = reduced_axes(call, x.rank());
  const char* order = call.has("ord") ? "ord" : "p";
  return {kept_as_asked(call, vector_norm(x, call.has(order) ? call.real(order) : 2, axes), axes)};
}

Results norm_of_matrices(const Call& call) {
  const Value x = as_real(self_as_asked(call));
  const Ints axes = call.has("dim") ? call.integers("dim") : Ints{0, 1};
  expect(axes.size() == 2, "a matrix has 2 axes, not ", axes.size());
  const Dims both = make::axes_in(axes, x.rank());
  const bool named = call["ord"].as<std::string>() != nullptr;
  if (named && call.text("ord") == "fro")
    return {kept_as_asked(call, vector_norm(x, 2, both), both)};
  const double order = named ? 0 : call.real("ord");
  if (std::abs(order) != 1 && std::abs(order) != kInf) {
    fail(Code::kUnsupported, "a norm that needs singular values");
  }
  const size_t summed = std::abs(order) == 1 ? 0 : 1;
  const Value norm =
      vector_norm(vector_norm(x, 1, {axes[summed]}), order * kInf, {axes[1 - summed]});
  return {kept_as_asked(call, norm, both)};
}

Results norm_of_either(const Call& call) {
  const bool matrices = call.has("ord") && reduced_axes(call, call.self().rank()).size() == 2;
  return matrices ? norm_of_matrices(call) : norm_of_vectors(call);
}

// ---- Running along an axis

template <Reduction How>
Results running(const Call& call) {
  const Value x = summands_of(call);
  const op::Cumulative op{How, call.axis("dim", x.rank())};
  return {make::reshape(call.builder().add(op, {with_an_axis(x)}), x.shape())};
}

// Calls step(earlier, exists) with the places 1, 2, 4... before each, until they span the axis.
template <class Step>
void scan_by_doubling(Value x, int axis, Step step) {
  const Value place = make::iota(x.builder(), x.size(axis));
  const int64_t most = std::min(x.size(axis).bounds().high, kMaxSymbolValue);
  for (int64_t distance = 1; distance < most; distance *= 2) {
    const Value earlier = place - static_cast<double>(distance);
    step(larger(earlier, 0), make::along_axis(at_most(0, earlier), axis, x.rank()));
  }
}

// Of equal elements the last wins, and so does the last NaN.
template <bool Largest>
Results running_extreme(const Call& call) {
  Value best = with_an_axis(call.self());
  const int axis = call.axis("dim", best.rank());
  Value place =
      make::broadcast(positions(call.builder(), best.size(axis), axis, best.rank()), best.shape());
  scan_by_doubling(best, axis, [&](Value earlier, Value /*exists*/) {
    const Value rival = make::gather(best, earlier, axis);
    const Value stays = is_nan(best) | (Largest ? at_most(rival, best) : at_most(best, rival));
    place = choose(stays, place, make::gather(place, earlier, axis));
    best = choose(stays, best, rival);
  });
  return {make::reshape(best, call.self().shape()), make::reshape(place, call.self().shape())};
}

Results running_log_sum_exp(const Call& call) {
  Value sum = with_an_axis(as_real(call.self()));
  const int axis = call.axis("dim", sum.rank());
  scan_by_doubling(sum, axis, [&](Value earlier, Value exists) {
    sum = choose(exists, log_add_exp(sum, make::gather(sum, earlier, axis)), sum);
  });
  return {make::reshape(sum, call.self().shape())};
}

Results differences(const Call& call) {
  const int axis = call.axis("dim", call.tensor("self", 1).rank());
  const DType dtype = call.promoted({"self", "prepend", "append"});
  std::vector<Value> parts;
  for (const char* name : {"prepend", "self", "append"}) {
    if (call.has(name)) parts.push_back(call.value(name, dtype));
  }
  Value x = make::concat(parts, axis);
  constexpr int64_t kHighestOrder = 1024;
  const int64_t order = call.integer("n");
  if (order > kHighestOrder) fail(Code::kLimitExceeded, "its order is above ", kHighestOrder);
  for (int64_t i = 0; i < order; ++i) {
    const Size count = max(x.size(axis) - 1, 0);
    x = make::slice(x, axis, 1, count) - make::slice(x, axis, 0, count);
  }
  return {x};
}

constexpr Operator kReductionOperators[] = {
    {"all all.dim all.dims", quantifier<Reduction::kMin>, "self dim=None keepdim=False"},
    {"amax max", extreme<Reduction::kMax>, "self dim=[] keepdim=False"},
    {"amin min", extreme<Reduction::kMin>, "self dim=[] keepdim=False"},
    {"aminmax", both_extremes, "self dim=None keepdim=False"},
    {"any any.dim any.dims", quantifier<Reduction::kMax>, "self dim=None keepdim=False"},
    {"argmax", place_of_extreme<true>, "self dim=None keepdim=False"},
    {"argmin", place_of_extreme<false>, "self dim=None keepdim=False"},
    {"count_nonzero count_nonzero.dim_IntList", count_nonzero, "self dim=None"},
    {"cummax", running_extreme<true>, "self dim"},
    {"cummin", running_extreme<false>, "self dim"},
    {"cumprod", running<Reduction::kProduct>, "self dim dtype=None"},
    {"cumsum", running<Reduction::kSum>, "self dim dtype=None"},
    {"diff", differences, "self n=1 dim=-1 prepend=None append=None"},
    {"frobenius_norm.dim", norm_of_vectors, "self dim keepdim=False"},
    {"linalg_matrix_norm linalg_matrix_norm.str_ord", norm_of_matrices,
     "self ord=fro dim=[-2,-1] keepdim=False dtype=None"},
    {"linalg_norm linalg_norm.ord_str", norm_of_either,
     "self ord=None dim=None keepdim=False dtype=None"},
    {"linalg_vector_norm", norm_of_vectors, "self ord=2 dim=None keepdim=False dtype=None"},
    {"logcumsumexp", running_log_sum_exp, "self dim"},
    {"logsumexp special_logsumexp", log_sum_exp, "self dim keepdim=False"},
    {"max.dim", extreme_and_place<true>, "self dim keepdim=False"},
    {"mean", accumulate_axes<Reduction::kMean>, "self dtype=None"},
    {"mean.dim", accumulate_axes<Reduction::kMean>, "self dim keepdim=False dtype=None"},
    {"min.dim", extreme_and_place<false>, "self dim keepdim=False"},
    {"nanmean", nan_mean, "self dim=None keepdim=False dtype=None"},
    {"nansum", nan_sum, "self dim=None keepdim=False dtype=None"},
    {"norm.Scalar norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype", norm_of_vectors,
     "self p=2 dim=None keepdim=False dtype=None"},
    {"norm.ScalarOpt_dtype", norm_of_vectors, "self p dtype"},
    {"prod", accumulate_axes<Reduction::kProduct>, "self dtype=None"},
    {"prod.dim_int", accumulate_axes<Reduction::kProduct>, "self dim keepdim=False dtype=None"},
    {"std std_mean", dispersion<true>, "self unbiased=True"},
    {"std.correction std_mean.correction", dispersion<true>,
     "self dim=None correction=None keepdim=False"},
    {"std.dim std_mean.dim", dispersion<true>, "self dim unbiased=True keepdim=False"},
    {"sum", accumulate_axes<Reduction::kSum>, "self dtype=None"},
    {"sum.dim_IntList", accumulate_axes<Reduction::kSum>, "self dim keepdim=False dtype=None"},
    {"sum_to_size", sum_to_size, "self size"},
    {"var var_mean", dispersion<false>, "self unbiased=True"},
    {"var.correction var_mean.correction", dispersion<false>,
     "self dim=None correction=None keepdim=False"},
    {"var.dim var_mean.dim", dispersion<false>, "self dim unbiased=True keepdim=False"},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace twite::aten

// Losses and distances.
#include <numbers>

#include "formats/aten/algebra.h"
#include "formats/lowering/selection.h"

namespace twite::aten {
namespace {

Value total_over(Value x, const Dims& axes) {
  return make::squeeze(make::reduce(x, Reduction::kSum, axes), axes);
}
Value total_of(Value x) { return total_over(x, Dims::range(x.rank())); }

// By the call's `reduction`. The mean divides by `weight`, or without one by the count.
Value reduce_losses(const Call& call, Value losses, Value weight = {}) {
  enum Way : int64_t { kEachLoss, kMeanLoss, kTotalLoss };
  const int64_t way = call.integer("reduction");
  expect(way >= kEachLoss && way <= kTotalLoss, "there is no reduction ", way);
  if (way == kEachLoss) return losses;
  if (way == kTotalLoss) return total_of(losses);
  return total_of(losses) / (weight ? weight : like(product(losses.shape()), losses));
}

// ---- Element by element

template <Value (*Loss)(const Call&, Value x, Value target)>
Results elementwise_loss(const Call& call) {
  const Value losses = Loss(call, real_argument(call, 0, 2), real_argument(call, 1, 2));
  return {reduce_losses(
      call, call.has("weight") ? losses * call.value("weight", losses.dtype()) : losses)};
}

Value absolute_error(const Call& /*call*/, Value x, Value target) { return abs_of(x - target); }

Value squared_error(const Call& /*call*/, Value x, Value target) {
  return norm_power(x - target, 2);
}

Value huber_of(Value error, double delta) {
  return choose(below(error, delta), error * error * 0.5, (error - delta / 2) * delta);
}

Value huber_error(const Call& call, Value x, Value target) {
  return huber_of(abs_of(x - target), call.real("delta"));
}

Value smooth_error(const Call& call, Value x, Value target) {
  const double beta = call.real("beta");
  return beta == 0 ? abs_of(x - target) : huber_of(abs_of(x - target), beta) / beta;
}

Value binary_entropy(const Call& /*call*/, Value x, Value target) {
  constexpr double kLeastLog = -100;
  return (target - 1) * larger(make::map(-x, UnaryFn::kLog1p), kLeastLog) -
         target * larger(log_of(x), kLeastLog);
}

Value binary_entropy_of_logits(const Call& call, Value x, Value target) {
  Value surprise = make::map(-x, UnaryFn::kSoftplus);
  if (call.has("pos_weight"))
    surprise = surprise * ((call.value("pos_weight", x.dtype()) - 1) * target + 1);
  return (1 - target) * x + surprise;
}

Value divergence(const Call& call, Value x, Value target) {
  return call.flag("log_target") ? exp_of(target) * (target - x)
                                 : x_log_y(target, target) - target * x;
}

Value soft_margin(const Call& /*call*/, Value x, Value target) {
  return make::map(-x * target, UnaryFn::kSoftplus);
}

Value hinge(const Call& call, Value x, Value target) {
  return choose(equals(target, 1), 0, clamped(call.real("margin") - x, 0, kInf)) +
         choose(equals(target, -1), 0, x);
}

Value poisson_surprise(const Call& call, Value x, Value target) {
  const Value loss =
      call.flag("log_input") ? exp_of(x) - target * x : x - target * log_of(x + call.real("eps"));
  if (!call.flag("full")) return loss;
  const Value stirling =
      target * log_of(target) - target + log_of(target * (2 * std::numbers::pi)) * 0.5;
  return loss + choose(at_most(target, 1), 0, stirling);
}

Results ranking_loss(const Call& call) {
  const Value lead =
      (real_argument(call, 0, 3) - real_argument(call, 1, 3)) * real_argument(call, 2, 3);
  return {reduce_losses(call, clamped(call.real("margin") - lead, 0, kInf))};
}

// ---- Over classes, which lie along axis 1, or 0 without a batch

int class_axis(Value x) { return x.rank() > 1 ? 1 : 0; }

Value weighted_by_class(const Call& call, Value x) {
  if (!call.has("weight")) return x;
  return x * make::along_axis(call.value("weight", x.dtype()), class_axis(x), x.rank());
}

Value at_classes(Value x, Value classes) {
  const int axis = class_axis(x);
  return make::squeeze(
      x.builder().add(op::Gather{axis, true, false}, {x, make::unsqueeze(classes, {axis})}),
      {axis});
}

// Gives the targets' total weight too.
Results likelihood_loss(const Call& call, Value logs, double smoothing) {
  const Value target = call.value("target", DType::kI64);
  const Value ignored = equals(target, call.value("ignore_index", DType::kI64));
  const Value classes = choose(ignored, 0, target);
  const Value weights = call.has("weight")
                            ? make::gather(call.value("weight", logs.dtype()), classes, 0)
                            : make::scalar_like(logs, 1);
  Value gains = at_classes(logs, classes) * weights;
  if (smoothing != 0) {
    const int axis = class_axis(logs);
    gains = gains * (1 - smoothing) + total_over(weighted_by_class(call, logs), {axis}) *
                                          (smoothing / like(logs.size(axis), logs));
  }
  const Value weight = total_of(choose(ignored, 0, weights));
  Results results{reduce_losses(call, choose(ignored, 0, -gains), weight)};
  if (call.wants(1)) results.push_back(weight);
  return results;
}

Results negative_log_likelihood(const Call& call) {
  return likelihood_loss(call, as_real(call.tensor("self", 1)), 0);
}

Results cross_entropy(const Call& call) {
  const Value x = as_real(call.tensor("self", 1));
  const int axis = class_axis(x);
  const Value logs = call.builder().add(op::Softmax{axis, true}, {x});
  const double smoothing = call.real("label_smoothing");
  if (!is_float(call.tensor("target").dtype())) return likelihood_loss(call, logs, smoothing);
  const Value shares =
      call.value("target", x.dtype()) * (1 - smoothing) + smoothing / like(x.size(axis), x);
  return {reduce_losses(call, -total_over(weighted_by_class(call, logs) * shares, {axis}))};
}

Results multi_margin_loss(const Call& call) {
  const Value x = make::with_rank(as_real(call.self()), 2);
  const Value classes = flat(call.value("target", DType::kI64));
  const Value shortfall =
      larger(x - make::unsqueeze(at_classes(x, classes), {1}) + call.real("margin"), 0);
  const Value own = equals(make::unsqueeze(classes, {1}), make::iota(call.builder(), x.size(1)));
  Value losses =
      total_over(choose(own, 0, norm_power(shortfall, call.real("p"))), {1}) / like(x.size(1), x);
  if (call.has("weight"))
    losses = losses * make::gather(call.value("weight", x.dtype()), classes, 0);
  return {reduce_losses(call, make::reshape(losses, call.tensor("target").shape()))};
}

// Each row of the target lists classes, up to its first negative number.
Results multilabel_margin_loss(const Call& call) {
  Builder& builder = call.builder();
  const Value x = as_real(call.tensor("self", 1, 2));
  const Value target = call.value("target", DType::kI64);
  const Value listed =
      builder.add(op::Cumulative{Reduction::kProduct, x.rank() - 1}, {like(at_most(0, target), x)});
  const Value classes = choose(truth_of(listed), target, 0);
  const Value is_target = builder.add(op::Scatter{x.rank() - 1, true, op::Scatter::Combine::kMax},
                                      {filled(x, 0, x.shape()), classes, listed});
  const Value scores = builder.add(op::Gather{x.rank() - 1, true}, {x, classes});
  const Value shortfall =
      clipped(1 - make::unsqueeze(scores, {-1}) + make::unsqueeze(x, {-2}), 0, kInf) *
      make::unsqueeze(listed, {-1}) * make::unsqueeze(1 - is_target, {-2});
  Results results{reduce_losses(call, total_over(shortfall, {-2, -1}) / like(x.size(-1), x))};
  if (call.wants(1)) results.push_back(is_target);
  return results;
}

// ---- Distances

Value last_axis_norm(const Call& call, Value x) {
  return make::squeeze(vector_norm(with_an_axis(x), call.real("p"), {-1}), {-1});
}

Results whole_distance(const Call& call) {
  return {last_axis_norm(call, flat(real_argument(call, 0, 2) - real_argument(call, 1, 2)))};
}

Results pairwise_distance(const Call& call) {
  const Value y = last_axis_norm(
      call, real_argument(call, 0, 2) - real_argument(call, 1, 2) + call.real("eps"));
  return {call.flag("keepdim") ? make::unsqueeze(y, {-1}) : y};
}

// Many Euclidean distances come from a product, as in PyTorch: their differences would be large.
Results cross_distances(const Call& call) {
  enum Mode : int64_t { kProductIfMany, kProductAlways };
  constexpr int64_t kFewRows = 25;
  const Value a = as_real(call.tensor("x1", 2));
  const Value b = as_real(call.tensor("x2", 2));
  const int64_t mode = call.has("compute_mode") ? call.integer("compute_mode") : kProductIfMany;
  const bool many = prove_at_most(max(a.size(-2), b.size(-2)), kFewRows) == false;
  if (call.real("p") != 2 || !(mode == kProductAlways || (mode == kProductIfMany && many))) {
    return {last_axis_norm(call, make::unsqueeze(a, {-2}) - make::unsqueeze(b, {-3}))};
  }
  const Value columns = make::move_axis(b, -1, -2);
  const Value squares = make::reduce(a * a, Reduction::kSum, {-1}) +
                        make::reduce(columns * columns, Reduction::kSum, {-2});
  return {norm_root(larger(squares - make::matmul(a, columns) * 2, 0), 2)};
}

Results distances_within(const Call& call) {
  Builder& builder = call.builder();
  const Value x = as_real(call.tensor("self", 2, 2));
  const Size rows = x.size(0);
  const Value above = below(positions(builder, rows, 0, 2), positions(builder, rows, 1, 2));
  const Value pairs = make::slice(builder.add_many(op::NonZero{}, {&above, 1})[0], 0, 0,
                                  floor_div(rows * (rows - 1), 2));
  const std::vector<Value> ends = coordinates_of(pairs, above.shape());
  return {last_axis_norm(call, make::gather(x, ends[0], 0) - make::gather(x, ends[1], 0))};
}

Results cosine_similarity(const Call& call) {
  const Value a = real_argument(call, 0, 2);
  const Value b = real_argument(call, 1, 2);
  const Shape shape = make::broadcast_shapes(call.builder(), a.shape(), b.shape());
  const Dims axes = call.axes("dim", static_cast<int>(shape.size()));
  const auto unit = [&](Value x) {
    Shape own = make::with_rank(x, static_cast<int>(shape.size())).shape();
    for (int64_t axis : axes) own[axis] = shape[axis];
    x = make::broadcast(x, own);
    return x / larger(vector_norm(x, 2, axes), call.real("eps"));
  };
  return {total_over(unit(a) * unit(b), axes)};
}

Results cosine_embedding_loss(const Call& call) {
  const Value a = real_argument(call, 0, 2);
  const Value b = real_argument(call, 1, 2);
  const Value target = real_argument(call, 2, 2);
  const auto square = [](Value x) { return total_over(x * x, {-1}) + 1e-12; };
  const Value cosine = total_over(a * b, {-1}) / sqrt_of(square(a) * square(b));
  return {reduce_losses(
      call, choose(equals(target, 1), 1 - cosine, 0) +
                choose(equals(target, -1), clamped(cosine - call.real("margin"), 0, kInf), 0))};
}

Results triplet_loss(const Call& call) {
  const auto distance = [&](size_t from, size_t to) {
    return last_axis_norm(
        call, real_argument(call, from, 3) - real_argument(call, to, 3) + call.real("eps"));
  };
  const Value far = call.flag("swap") ? smaller(distance(0, 2), distance(1, 2)) : distance(0, 2);
  return {reduce_losses(call, clamped(distance(0, 1) - far + call.real("margin"), 0, kInf))};
}

constexpr Operator kLossOperators[] = {
    {"binary_cross_entropy", elementwise_loss<binary_entropy>,
     "self target weight=None reduction=1"},
    {"binary_cross_entropy_with_logits", elementwise_loss<binary_entropy_of_logits>,
     "self target weight=None pos_weight=None reduction=1"},
    {"cdist _cdist_forward", cross_distances, "x1 x2 p=2 compute_mode=None"},
    {"cosine_embedding_loss", cosine_embedding_loss, "input1 input2 target margin=0 reduction=1"},
    {"cosine_similarity", cosine_similarity, "x1 x2 dim=1 eps=1e-08"},
    {"cross_entropy_loss", cross_entropy,
     "self target weight=None reduction=1 ignore_index=-100 label_smoothing=0"},
    {"dist", whole_distance, "self other p=2"},
    {"hinge_embedding_loss", elementwise_loss<hinge>, "self target margin=1 reduction=1"},
    {"huber_loss", elementwise_loss<huber_error>, "self target reduction=1 delta=1"},
    {"kl_div", elementwise_loss<divergence>, "self target reduction=1 log_target=False"},
    {"l1_loss", elementwise_loss<absolute_error>, "self target reduction=1"},
    {"margin_ranking_loss", ranking_loss, "input1 input2 target margin=0 reduction=1"},
    {"mse_loss", elementwise_loss<squared_error>, "self target reduction=1"},
    {"multi_margin_loss", multi_margin_loss, "self target p=1 margin=1 weight=None reduction=1"},
    {"multilabel_margin_loss multilabel_margin_loss_forward", multilabel_margin_loss,
     "self target reduction=1"},
    {"nll_loss nll_loss_nd nll_loss2d nll_loss_forward nll_loss2d_forward", negative_log_likelihood,
     "self target weight=None reduction=1 ignore_index=-100"},
    {"pairwise_distance", pairwise_distance, "x1 x2 p=2 eps=1e-06 keepdim=False"},
    {"pdist _pdist_forward", distances_within, "self p=2"},
    {"poisson_nll_loss", elementwise_loss<poisson_surprise>,
     "input target log_input full eps reduction"},
    {"smooth_l1_loss", elementwise_loss<smooth_error>, "self target reduction=1 beta=1"},
    {"soft_margin_loss", elementwise_loss<soft_margin>, "self target reduction=1"},
    {"triplet_margin_loss", triplet_loss,
     "anchor positive negative margin=1 p=2 eps=1e-06 swap=False reduction=1"},
};

}  // namespace

std::span<const Operator> loss_operators() { return kLossOperators; }

}  // namespace twite::aten

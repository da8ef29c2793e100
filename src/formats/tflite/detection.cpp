// Non-maximum suppression, and the last step of the Object Detection API's models. Their results
// have fixed sizes and end in zeros, so that no size is bound in mid-run.
#include <array>
#include <cmath>
#include <limits>

#include "formats/lowering/interpolation.h"
#include "formats/lowering/margins.h"
#include "formats/tflite/call.h"
#include "formats/tflite/flexbuffer.h"
#include "graph/flow.h"

namespace twite::tflite {
namespace {

constexpr double kNoScore = -std::numeric_limits<double>::infinity();

// x, cut or filled up to `size` along an axis.
Value fitted(Value x, int axis, const Size& size, double filler = 0) {
  Margins margins(x.rank());
  margins.end[axis] = size - x.size(axis);
  const Value filled = grow(x, margins, op::Pad::Mode::kConstant, make::scalar_like(x, filler));
  return make::slice(filled, axis, 0, size);
}

// Which of `size` places come before `count`.
Value among_first(Value count, const Size& size) {
  return make::binary(BinaryFn::kLess, make::iota(count.builder(), size), count);
}

// The first `room` results of op::NonMaxSuppression.
struct Kept {
  Value boxes;
  Value classes;
  Value count;
};

// The boxes are [n, 4], and the scores [classes, n].
Kept suppressed(Value boxes, Value scores, Value most, Value overlap, Value score,
                const Size& room) {
  const Results results = boxes.builder().add_many(
      op::NonMaxSuppression{},
      std::array{make::with_rank(boxes, 3), make::with_rank(scores, 3), most, overlap, score});
  const Value rows = fitted(results[0], 0, room);
  return {component(rows, 2), component(rows, 1), results[1]};
}

// ---- NON_MAX_SUPPRESSION_V4 and V5

// One for each of `boxes`, which are [4, n] with their corners in order.
Value overlaps_with(Value box, Value boxes) {
  const auto low = [](Value x) { return make::slice(x, 0, 0, 2); };
  const auto high = [](Value x) { return make::slice(x, 0, 2, 2); };
  const auto area = [](Value sides) {
    return make::gather(sides, make::size(sides.builder(), 0), 0) *
           make::gather(sides, make::size(sides.builder(), 1), 0);
  };
  const Value common = area(at_least(make::binary(BinaryFn::kMin, high(box), high(boxes)) -
                                         make::binary(BinaryFn::kMax, low(box), low(boxes)),
                                     0));
  const Value both = area(high(box) - low(box)) + area(high(boxes) - low(boxes)) - common;
  return make::binary(BinaryFn::kGate, common / both, common);
}

// Each chosen box lowers the scores of those that it overlaps. Gives the indices, the scores and
// the count. A further box, which has no score, is chosen when none is left.
Results soft_suppression(const Call& call, const Size& most) {
  Builder& builder = call.builder();
  const Size count = call.raw(0).size(0) + 1;
  const Value corners = make::transpose(fitted(call.floats(0), 0, count), {1, 0});
  const Value one = make::slice(corners, 0, 0, 2);
  const Value other = make::slice(corners, 0, 2, 2);
  const Value boxes = make::concat(std::array{make::binary(BinaryFn::kMin, one, other),
                                              make::binary(BinaryFn::kMax, one, other)},
                                   0);
  const Value limit = call.scalar_input(3);
  const Value threshold = call.scalar_input(4);
  const Value sigma = at_least(call.scalar_input(5), 0);
  const Value rate = make::binary(BinaryFn::kGate, make::scalar_like(sigma, -0.5) / sigma, sigma);
  const Value first = fitted(call.floats(1), 0, count, kNoScore);
  const auto choose = [&](const make::Trip& trip) {
    const Value scores = trip.carried[0];
    const Value best = trip.builder.add(op::ArgReduce{}, {scores});
    const Value overlaps = overlaps_with(make::gather(boxes, best, 1), boxes);
    const Value gone = make::binary(
        BinaryFn::kOr,
        make::binary(BinaryFn::kOr, make::binary(BinaryFn::kLessEqual, limit, overlaps),
                     make::binary(BinaryFn::kLessEqual, scores, threshold)),
        make::binary(BinaryFn::kEqual, make::iota(trip.builder, count), best));
    const Value lowered = scores * make::map(overlaps * overlaps * rate, UnaryFn::kExp);
    return make::TripResults{{make::select(gone, make::scalar_like(scores, kNoScore), lowered)},
                             {best, make::gather(scores, best, 0)}};
  };
  const Results all =
      make::loop(builder, make::size(builder, min(most, count)), {}, {&first, 1}, choose);
  const Value scores = fitted(component(all[2], 0), 0, most, kNoScore);
  const Value valid = make::binary(BinaryFn::kLess, threshold, scores);
  return {make::cast(zero_unless(valid, fitted(component(all[1], 0), 0, most)), DType::kI32),
          zero_unless(valid, scores),
          make::reshape(make::reduce(make::cast(valid, DType::kI32), Reduction::kSum, {0}), {})};
}

Results non_max_suppression(const Call& call) {
  Builder& builder = call.builder();
  const Value boxes = call.floats(0, 2, 2);
  const Value scores = call.floats(1, 1, 1);
  builder.require_equal(boxes.size(1), 4, "a box must have four numbers");
  builder.require_equal(boxes.size(0), scores.size(0), "there is not one score for each box");
  const Shape most = call.sizes(2, "max_output_size");
  expect(most.size() == 1, "max_output_size must be one number, not ", most.size());
  const bool gives_scores = call.node().kind.ends_with("V5");
  if (gives_scores) {
    const auto sigma = builder.try_evaluate(call.scalar_input(5));
    if (!sigma || sigma->to_floats()[0] != 0) return soft_suppression(call, most[0]);
  }

  // LiteRT also suppresses a box whose overlap equals the limit, so a limit of 0 leaves one box.
  const Value limit = call.scalar_input(3);
  const Value allowed =
      make::select(make::binary(BinaryFn::kEqual, limit, make::scalar_like(limit, 0)),
                   make::size(builder, min(most[0], 1)), make::size(builder, most[0]));
  const Kept kept =
      suppressed(boxes, scores, allowed, limit * (1 - 0x1p-24), call.scalar_input(4), most[0]);
  Results results{make::cast(kept.boxes, DType::kI32), make::cast(kept.count, DType::kI32)};
  if (gives_scores) {
    const Value chosen = make::gather(fitted(scores, 0, max(scores.size(0), 1)), kept.boxes, 0);
    results.insert(results.begin() + 1, zero_unless(among_first(kept.count, most[0]), chosen));
  }
  return results;
}

// ---- TFLite_Detection_PostProcess

// From centres and sizes relative to the anchors to corners [n, 4]. The work is done on [4, n], in
// long rows.
Value decoded_boxes(const Call& call, const FlexMap& options) {
  Builder& builder = call.builder();
  const Value encoded = call.floats(0, 3, 3);
  const Size count = encoded.size(1);
  const Value codes =
      make::transpose(make::reshape(make::slice(encoded, 2, 0, 4), {count, 4}), {1, 0});
  Value anchors = make::reshape(call.floats(2, 2, 2), {count, 4});
  if (auto known = builder.try_evaluate(anchors)) anchors = make::constant(builder, *known);
  anchors = make::transpose(anchors, {1, 0});
  const auto inverses = [&](const char* first, const char* second) {
    const std::array factors{1 / options.real(first), 1 / options.real(second)};
    return make::constant(builder, Tensor::from_floats(codes.dtype(), {2, 1}, factors));
  };
  const Value sides = make::slice(anchors, 0, 2, 2);
  const Value centres = make::slice(codes, 0, 0, 2) * (sides * inverses("y_scale", "x_scale")) +
                        make::slice(anchors, 0, 0, 2);
  const Value halves =
      make::map(make::slice(codes, 0, 2, 2) * inverses("h_scale", "w_scale"), UnaryFn::kExp) *
      (sides * 0.5);
  return make::transpose(make::concat(std::array{centres - halves, centres + halves}, 0), {1, 0});
}

class Detector {
 public:
  Detector(const Call& call, const FlexMap& options)
      : call_(call),
        options_(options),
        classes_(positive("num_classes")),
        most_(positive("max_detections")),
        each_(positive("max_classes_per_detection")),
        boxes_(decoded_boxes(call, options)) {
    const Value all = call.raw(1, 3, 3);
    const Size background = all.size(2) - classes_;
    call.builder().require_at_most(0, background, "it has fewer scores than num_classes");
    call.builder().require_at_most(background, 1, "it has more scores than num_classes and one");
    const auto& coding = call.input_info(1).coding;
    expect(!coding || coding->scales.size() == 1, "its scores must have one scale");
    scores_ = make::reshape(make::slice(all, 2, background, classes_), {boxes_.size(0), classes_});
  }

  // A box competes with its best score alone. That is found among the stored integers, and only the
  // chosen boxes' other scores are looked at again.
  Results fast() const {
    const Value best = make::reduce(scores_, Reduction::kMax, {1});
    const Kept kept = keep(real(make::squeeze(best, {1})), most_, most_);
    const Value scores = real(make::gather(scores_, kept.boxes, 0));
    const Results top =
        call_.builder().add_many(op::TopK{1, std::min(each_, classes_)}, {&scores, 1});
    return outputs(kept.boxes, top[1], top[0], kept.count, each_);
  }

  // Each class is suppressed on its own, and the best of all that are left are chosen.
  Results regular() const {
    Builder& builder = call_.builder();
    const int64_t per_class = std::min(positive("detections_per_class", 100), most_);
    const Size room = max(min(boxes_.size(0), per_class) * classes_, most_);
    const Kept kept = keep(real(make::transpose(scores_, {1, 0})), per_class, room);
    const Value places = kept.boxes * make::size(builder, classes_) + kept.classes;
    Value scores =
        real(make::gather(make::reshape(scores_, {product(scores_.shape())}), places, 0));
    scores =
        make::select(among_first(kept.count, room), scores, make::scalar_like(scores, kNoScore));
    const Results top = builder.add_many(op::TopK{0, most_}, {&scores, 1});
    return outputs(make::gather(kept.boxes, top[1], 0),
                   make::unsqueeze(make::gather(kept.classes, top[1], 0), {1}),
                   make::unsqueeze(top[0], {1}),
                   make::binary(BinaryFn::kMin, kept.count, make::size(builder, most_)), 1);
  }

 private:
  int64_t positive(const char* key, std::optional<double> fallback = {}) const {
    const int64_t number = options_.integer(key, fallback);
    expect(number > 0, "its option ", key, " is ", number, ", but must be positive");
    return number;
  }

  Value real(Value scores) const { return to_real(call_.input_info(1), scores); }

  // A score that equals the threshold passes. The next float below 0 would be flushed to it.
  Kept keep(Value scores, int64_t most, const Size& room) const {
    const double overlap = options_.real("nms_iou_threshold");
    expect(overlap > 0 && overlap <= 1, "its option nms_iou_threshold is ", overlap,
           ", but must be above 0 and at most 1");
    const auto least = static_cast<float>(options_.real("nms_score_threshold"));
    const float below = least == 0 ? -std::numeric_limits<float>::min()
                                   : std::nextafter(least, static_cast<float>(kNoScore));
    return suppressed(boxes_, scores, make::size(call_.builder(), most),
                      make::scalar_like(boxes_, overlap), make::scalar_like(boxes_, below), room);
  }

  // From the boxes' indices [most], and their classes and scores [most, some]. Each detection takes
  // `places` in the outputs.
  Results outputs(Value chosen, Value classes, Value scores, Value count, int64_t places) const {
    const Value valid = make::reshape(among_first(count, most_), {most_, 1, 1});
    const auto listed = [&](Value x) {
      x = fitted(zero_unless(valid, make::cast(x, DType::kF32)), 1, places);
      return fitted(make::reshape(x, {1, most_ * places, x.size(2)}), 1, most_ * each_);
    };
    const Value boxes = make::unsqueeze(make::gather(boxes_, chosen, 0), {1});
    return {listed(make::broadcast(boxes, {most_, scores.size(1), 4})),
            component(listed(make::unsqueeze(classes, {2})), 0),
            component(listed(make::unsqueeze(scores, {2})), 0),
            make::reshape(make::cast(count, DType::kF32), {1})};
  }

  const Call& call_;
  const FlexMap& options_;
  int64_t classes_;
  int64_t most_;
  int64_t each_;
  Value boxes_;
  Value scores_;  // [boxes, classes], as they are stored.
};

Results detection_post_process(const Call& call) {
  const std::string bytes = call.custom_options();
  const FlexMap options(bytes);
  options.allow_only(
      "detections_per_class h_scale max_classes_per_detection max_detections nms_iou_threshold "
      "nms_score_threshold num_classes use_regular_nms w_scale x_scale y_scale");
  const Detector detector(call, options);
  return options.integer("use_regular_nms", 0) != 0 ? detector.regular() : detector.fast();
}

constexpr Operator kDetectionOperators[] = {
    {"NON_MAX_SUPPRESSION_V4", non_max_suppression, 5},
    {"NON_MAX_SUPPRESSION_V5", non_max_suppression, 6},
    {"custom:TFLite_Detection_PostProcess", detection_post_process, 3},
};

}  // namespace

std::span<const Operator> detection_operators() { return kDetectionOperators; }

}  // namespace twite::tflite

// The operators whose number of results depends on the data.
#include <algorithm>

#include "backends/reference/plan.h"
#include "backends/reference/ranking.h"
#include "base/checked.h"
#include "base/error.h"

namespace twite::reference {
namespace {

// Boxes are float32, as in ONNX Runtime, so that an overlap on the threshold falls the same way.
struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }
};
constexpr int64_t kNumbersInBox = sizeof(Box) / sizeof(int64_t);

Box box_at(const Input& boxes, int64_t index) {
  float corners[4];
  for (int i = 0; i < 4; ++i) corners[i] = static_cast<float>(boxes.get<double>(4 * index + i));
  return {std::min(corners[0], corners[2]), std::min(corners[1], corners[3]),
          std::max(corners[0], corners[2]), std::max(corners[1], corners[3])};
}

float intersection_over_union(const Box& a, const Box& b) {
  const Box common{std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom),
                   std::min(a.right, b.right)};
  if (common.bottom <= common.top || common.right <= common.left) return 0;
  return common.area() / (a.area() + b.area() - common.area());
}

void suppress(Call& call) {
  const Input boxes = call.in(0);
  const Input scores = call.in(1);
  const auto most = call.in(2).get<int64_t>(0);
  const auto overlap_threshold = static_cast<float>(call.in(3).get<double>(0));
  const auto score_threshold = call.in(4).get<double>(0);
  if (!(overlap_threshold >= 0 && overlap_threshold <= 1)) {
    fail(Code::kInvalidInput, "the overlap threshold must be from 0 to 1, but is ",
         double{overlap_threshold});
  }
  const int64_t classes = scores.shape[1];
  const int64_t n = scores.shape[2];
  auto* ranked = call.scratch<Ranked>();
  Box* kept = call.scratch<Box>() + n;  // A Box is as large as a Ranked.
  static_assert(kNumbersInBox == kNumbersInRanked);
  auto* rows = static_cast<int64_t*>(call.out(0).data);
  std::fill_n(rows, call.out(0).count(), 0);

  int64_t row_count = 0;
  for (int64_t first = 0, count = scores.count(); first < count; first += n) {
    const int64_t batch = first / n / classes;
    int64_t candidates = 0;
    for (int64_t i = 0; i < n; ++i, call.tick()) {
      if (scores.get<double>(first + i) > score_threshold) {
        ranked[candidates++] = {order_key(scores, first + i), i};
      }
    }
    Ranking ranking(ranked, candidates);
    for (int64_t kept_count = 0; kept_count < most && !ranking.empty(); call.tick(kept_count)) {
      const int64_t index = ranking.take_best();
      const Box box = box_at(boxes, batch * n + index);
      const auto hides_it = [&](const Box& better) {
        return intersection_over_union(better, box) > overlap_threshold;
      };
      if (std::any_of(kept, kept + kept_count, hides_it)) continue;
      kept[kept_count++] = box;
      int64_t* row = rows + 3 * row_count++;
      row[0] = batch;
      row[1] = first / n % classes;
      row[2] = index;
    }
  }
  call.out(1).set(0, row_count);
}

}  // namespace

Plan plan(const op::NonZero& /*op*/, const BindContext& /*context*/) {
  return {[](Call& call) {
    const Input x = call.in(0);
    const int64_t count = x.count();
    auto* positions = static_cast<int64_t*>(call.out(0).data);
    int64_t found = 0;
    for (int64_t i = 0; i < count; ++i, call.tick()) {
      if (x.get<double>(i) != 0) positions[found++] = i;
    }
    std::fill(positions + found, positions + count, 0);
    call.out(1).set(0, found);
  }};
}

Plan plan(const op::NonMaxSuppression& /*op*/, const BindContext& context) {
  return {suppress, checked_mul(context.inputs[1][2], kNumbersInRanked + kNumbersInBox)};
}

}  // namespace twite::reference

#include <algorithm>

#include "backends/reference/fold.h"
#include "backends/reference/plan.h"
#include "backends/reference/sliding.h"

namespace twite::reference {
namespace {

using Kind = op::Pool::Kind;

// The first pixel with the window's largest element in this channel, or -1. A NaN wins.
int64_t largest_pixel(Call& call, const Sliding& sliding, int64_t position, int64_t channel) {
  const Input x = call.in(0);
  int64_t best = -1;
  uint64_t best_key = 0;
  sliding.for_each_tap(position, [&](int64_t /*tap*/, int64_t pixel) {
    const uint64_t key = order_key(x, pixel * x.shape.back() + channel);
    if (best < 0 || key > best_key) {
      best = pixel;
      best_key = key;
    }
    call.tick();
  });
  return best;
}

// What the window's sum is divided by.
int64_t divisor(Kind kind, const Sliding& sliding, int64_t position) {
  int64_t taps = 0;
  if (kind == Kind::kMeanWithPadding) taps = sliding.taps_with_padding(position);
  if (kind == Kind::kMean) sliding.for_each_tap(position, [&](int64_t, int64_t) { ++taps; });
  return std::max<int64_t>(taps, 1);
}

template <class Number>
void pool(Kind kind, const Sliding& sliding, Call& call) {
  const Input x = call.in(0);
  const Output y = call.out();
  const int64_t channels = x.shape.back();
  for (int64_t position = 0; position < sliding.positions(); ++position) {
    const int64_t count = divisor(kind, sliding, position);
    for (int64_t c = 0; c < channels; ++c, call.tick()) {
      const int64_t to = position * channels + c;
      if (kind == Kind::kArgMax) {
        const int64_t pixel = largest_pixel(call, sliding, position, c);
        y.set(to, pixel < 0 ? pixel : pixel % sliding.pixels_in_image());
        continue;
      }
      Fold<Number> fold(kind == Kind::kMax ? Reduction::kMax : Reduction::kSum, x.dtype);
      sliding.for_each_tap(position, [&](int64_t /*tap*/, int64_t pixel) {
        fold.take(x.get<Number>(pixel * channels + c));
        call.tick();
      });
      y.set(to, fold.mean(count));
    }
  }
}

void pool_gradient(Kind kind, const Sliding& sliding, Call& call) {
  const Input gradient = call.in(1);
  const Output y = call.out();
  const int64_t channels = y.shape.back();
  auto* sums = call.scratch<double>();
  std::fill_n(sums, y.count(), 0.0);
  for (int64_t position = 0; position < sliding.positions(); ++position) {
    const auto count = static_cast<double>(divisor(kind, sliding, position));
    for (int64_t c = 0; c < channels; ++c, call.tick()) {
      const double share = gradient.get<double>(position * channels + c) / count;
      const int64_t only = kind == Kind::kMax ? largest_pixel(call, sliding, position, c) : -1;
      sliding.for_each_tap(position, [&](int64_t /*tap*/, int64_t pixel) {
        if (only < 0 || pixel == only) sums[pixel * channels + c] += share;
        call.tick();
      });
    }
  }
  for (int64_t i = 0, count = y.count(); i < count; ++i, call.tick()) y.set(i, sums[i]);
}

}  // namespace

Plan plan(const op::Pool& op, const BindContext& context) {
  const Sliding sliding(op.window, context, context.inputs[0], context.outputs[0]);
  return {[&op, sliding](Call& call) {
    with_number_type(call.in(0).dtype,
                     [&]<class Number>(Number) { pool<Number>(op.kind, sliding, call); });
  }};
}

Plan plan(const op::PoolGradient& op, const BindContext& context) {
  const Sliding sliding(op.pool.window, context, context.inputs[0], context.inputs[1]);
  return {[&op, sliding](Call& call) { pool_gradient(op.pool.kind, sliding, call); },
          element_count(context.outputs[0])};
}

}  // namespace twite::reference

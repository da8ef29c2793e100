#include "convert/distance.h"

#include <cmath>
#include <limits>

#include "convert/layouts.h"

namespace twite::conversion {
namespace {

// Of a tensor's largest value. Another order of summing stays well below the first.
constexpr double kFineTolerance = 1e-4;
constexpr double kCoarseTolerance = 2e-2;
// Each layer before a quantized tensor may have rounded the other way.
constexpr double kUsualSteps = 5;

double real_at(const Watched& x, int64_t index) {
  const double stored = load_float(x.tensor.dtype, x.tensor.data, index);
  const bool is_coded = x.steps.step != 0 && !is_float(x.tensor.dtype);
  return is_coded ? (stored - x.steps.zero) * x.steps.step : stored;
}

// Such as an index, which is right or wrong.
bool is_exact(const Watched& x) { return !is_float(x.tensor.dtype) && x.steps.step == 0; }

Distance measure(const Watched& first, const Watched& second, std::optional<double> tolerance,
                 Turn turn, const Cancellation& cancellation) {
  constexpr int64_t kBetweenPolls = 1 << 20;
  Distance found{.transposed = turn.rows != 1 && turn.columns != 1,
                 .step = std::max(first.steps.step, second.steps.step),
                 .count = element_count(first.tensor.shape)};
  for (int64_t i = 0; i < found.count; ++i) {
    const double value = std::abs(real_at(first, i));
    if (std::isfinite(value)) found.magnitude = std::max(found.magnitude, value);
  }
  const bool exact = is_exact(first) && is_exact(second);
  const bool coarse = first.is_coarse || second.is_coarse;
  const double usual = std::max(found.magnitude * (coarse ? kCoarseTolerance : kFineTolerance),
                                found.step * kUsualSteps);
  if (!exact) found.allowed_error = tolerance ? found.magnitude * *tolerance : usual;

  double squares = 0;
  for (int64_t i = 0; i < found.count; ++i) {
    if (i % kBetweenPolls == 0) cancellation.poll();
    const int64_t place = found.transposed ? turn.place_of(i) : i;
    const double a = real_at(first, i);
    const double b = real_at(second, place);
    double error = a == b || (std::isnan(a) && std::isnan(b)) ? 0 : std::abs(a - b);
    if (std::isnan(error)) error = std::numeric_limits<double>::infinity();
    // A double does not tell large integers apart.
    if (exact && error == 0 &&
        load_int(first.tensor.dtype, first.tensor.data, i) !=
            load_int(second.tensor.dtype, second.tensor.data, place)) {
      error = 1;
    }
    squares += error * error;
    // A whole number of steps may come out a rounding above that.
    if (error > found.allowed_error * (1 + 1e-4)) ++found.differing;
    if (i != 0 && error <= found.max_error) continue;
    found.max_error = error;
    found.worst = i;
    found.first_value = a;
    found.second_value = b;
  }
  if (found.count != 0) found.rms_error = std::sqrt(squares / static_cast<double>(found.count));
  return found;
}

}  // namespace

std::optional<Distance> distance_between(const Watched& first, const Watched& second,
                                         std::optional<double> tolerance, bool any_layout,
                                         const Cancellation& cancellation) {
  // Where just one file says what its bytes mean, that holds for both.
  Watched a = first;
  Watched b = second;
  if (a.tensor.dtype == b.tensor.dtype && is_exact(a)) a.steps = b.steps;
  if (a.tensor.dtype == b.tensor.dtype && is_exact(b)) b.steps = a.steps;

  std::optional<Distance> best;
  if (is_same_layout(a.tensor.shape, b.tensor.shape)) {
    best = measure(a, b, tolerance, {}, cancellation);
    if (best->differing == 0 || !any_layout) return best;
  }
  for (const auto& [shape, turn] : other_layouts(a.tensor.shape)) {
    if (shape != b.tensor.shape) continue;
    const Distance turned = measure(a, b, tolerance, turn, cancellation);
    if (!best || turned.rms_error < best->rms_error / 2) best = turned;
  }
  return best;
}

}  // namespace twite::conversion

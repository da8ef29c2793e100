#include "bench/statistics.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace twite::bench {

Distribution::Distribution(std::span<const double> values) : sorted_(values.begin(), values.end()) {
  // std::sort would add kilobytes to the library.
  std::qsort(sorted_.data(), sorted_.size(), sizeof(double),
             [](const void* left, const void* right) {
               const double a = *static_cast<const double*>(left);
               const double b = *static_cast<const double*>(right);
               return a < b ? -1 : static_cast<int>(a > b);
             });
}

double Distribution::quantile(double share) const {
  const double place = share * static_cast<double>(sorted_.size() - 1);
  const auto below = static_cast<size_t>(place);
  const double next = sorted_[std::min(below + 1, sorted_.size() - 1)];
  return sorted_[below] + ((next - sorted_[below]) * (place - static_cast<double>(below)));
}

double Distribution::uncertainty() const {
  // How many values lie below the true median is binomial, with a deviation of sqrt(n) / 2.
  const auto count = static_cast<double>(sorted_.size());
  const double rank = (count - (1.96 * std::sqrt(count))) / 2;
  if (rank < 1) return NAN;
  const auto outside = static_cast<size_t>(rank) - 1;
  const double width = sorted_[sorted_.size() - 1 - outside] - sorted_[outside];
  return width == 0 ? 0 : width / 2 / median();
}

bool is_stable(std::span<const double> times) {
  if (!(Distribution(times).uncertainty() <= 0.01)) return false;
  const double early = Distribution(times.first(times.size() / 2)).median();
  const double late = Distribution(times.subspan(times.size() / 2)).median();
  return std::abs(late - early) <= 0.02 * early;
}

}  // namespace twite::bench

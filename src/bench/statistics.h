// The figures that stand for many times.
#pragma once

#include <span>
#include <vector>

namespace twite::bench {

// Of one value or more.
class Distribution {
 public:
  explicit Distribution(std::span<const double> values);

  // `share` is from 0 to 1. It is interpolated between the two nearest values.
  double quantile(double share) const;
  double median() const { return quantile(0.5); }

  // Half of the median's 95% interval, as a share of the median. The interval is that of the
  // ranks, which holds for any distribution. NaN for under 8 values.
  double uncertainty() const;

 private:
  std::vector<double> sorted_;
};

// Whether the median is known to 1%. Times that drift have a narrow interval too, once they are
// many, so the two halves must also agree within 2%.
bool is_stable(std::span<const double> times);

}  // namespace twite::bench

// How much arithmetic one core can do, to hold a model's steps against.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "twite/twite.hpp"

namespace twite::cli {

struct Peak {
  std::string isa;
  std::string precision;  // "f32" or "int8"
  double gops = 0;        // Billions in a second. A multiply-add counts as two.
};

// For the tier that the library uses, and then for those that it extends. It takes about 50 ms for
// each. There are none for the scalar tier.
std::vector<Peak> measure_peaks();

// These are absent for a step that is no product, and the second also for one that is not on the
// cpu backend or has other arithmetic.
std::optional<double> gops_of(const Step& step);
std::optional<double> share_of_peak(const Step& step, const std::vector<Peak>& peaks, int threads);

}  // namespace twite::cli

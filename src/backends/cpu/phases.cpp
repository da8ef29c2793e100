#include "backends/cpu/phases.h"

#include <algorithm>
#include <numeric>

#include "base/checked.h"

namespace twite::cpu {
namespace {

WindowPhase phase_at(const Window& window, int64_t index) {
  WindowPhase phase;
  for (int i = 0; i < window.rank(); ++i) {
    WindowPhase::Axis& axis = phase.axes.emplace_back();
    axis.remainder = index % window.stride[i];
    index /= window.stride[i];
    for (int64_t k = window.kernel[i] - 1; k >= 0; --k) {
      if (k * window.dilation[i] % window.stride[i] == axis.remainder) axis.taps.push_back(k);
    }
    std::vector<int64_t> taps;
    for (int64_t outer : phase.taps) {
      for (int64_t k : axis.taps) taps.push_back(outer * window.kernel[i] + k);
    }
    phase.taps = std::move(taps);
  }
  return phase;
}

}  // namespace

Geometry WindowPhase::geometry(Geometry whole) const {
  for (size_t i = 0; i < axes.size(); ++i) {
    const Axis& own = axes[i];
    Geometry::Axis& axis = whole.axes[3 - axes.size() + i];
    const int64_t stride = axis.stride;
    axis.first = floor_mod(own.remainder - axis.pad, stride);
    axis.step = stride;
    axis.output = std::max<int64_t>(ceil_div(axis.extent - axis.first, stride), 0);
    axis.kernel = std::ssize(own.taps);
    axis.stride = 1;
    if (own.taps.empty()) continue;
    axis.pad = (own.taps[0] * axis.dilation - axis.first - axis.pad) / stride;
    axis.dilation /= std::gcd(axis.dilation, stride);
  }
  return whole;
}

WindowPhase whole_phase(const Window& window) {
  WindowPhase phase;
  phase.taps.resize(checked_cast<size_t>(element_count(window.kernel)));
  std::iota(phase.taps.begin(), phase.taps.end(), 0);
  return phase;
}

std::vector<WindowPhase> transposed_phases(const Window& window) {
  constexpr int64_t kMost = 4096;
  const Dims& strides = window.stride;
  const auto too_many = [](int64_t phases) { return phases > kMost; };
  std::vector<WindowPhase> phases;
  if (std::any_of(strides.begin(), strides.end(), too_many) || too_many(element_count(strides))) {
    return phases;
  }
  // Each phase looks at all taps along each axis.
  constexpr int64_t kMostLooks = int64_t{1} << 24;
  if (element_count(strides) * std::ranges::max(window.kernel) > kMostLooks) return phases;
  for (int64_t i = 0; i < element_count(strides); ++i) phases.push_back(phase_at(window, i));
  return phases;
}

}  // namespace twite::cpu

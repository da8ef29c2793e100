#include "backends/cpu/int8_depthwise/tiling.h"

namespace twite::cpu {

StagedAxis::StagedAxis(const Geometry::Axis& axis, int64_t tile, int64_t pitch, int64_t slack,
                       bool adjacent)
    : outputs_(axis.output), tile_(tile), taps_(to_size(axis.kernel)) {
  const bool reads_all = axis.dilation == 1 && axis.stride <= axis.kernel;
  source_step_ = reads_all && !adjacent ? 1 : axis.stride;
  const int64_t advance = axis.stride / source_step_;
  output_step_ = to_size(checked_mul(advance, pitch));
  const auto places = [&](int64_t outputs) { return (outputs - 1) * advance + 1; };

  struct Segment {
    int64_t first_tap;
    int64_t reach;  // How many places after its first tap its last one lies.
    int64_t place;
  };
  std::vector<Segment> segments;
  std::vector<bool> placed(taps_.size());
  for (int64_t first = 0; first < axis.kernel; ++first) {
    if (placed[to_size(first)]) continue;
    Segment segment{first, 0, elements_};
    for (int64_t tap = first; tap < axis.kernel; ++tap) {
      const int64_t distance = (tap - first) * axis.dilation;
      if (distance % source_step_ != 0) continue;
      if (distance / source_step_ > segment.reach + places(tile)) break;
      segment.reach = distance / source_step_;
      taps_[to_size(tap)] = to_size(checked_add(elements_, checked_mul(segment.reach, pitch)));
      placed[to_size(tap)] = true;
    }
    elements_ = checked_add(elements_ + slack, checked_mul(places(tile) + segment.reach, pitch));
    segments.push_back(segment);
  }

  segments_ = segments.size();
  for (int64_t i = 0; i < tiles(); ++i) {
    for (const Segment& segment : segments) {
      const int64_t count = places(static_cast<int64_t>(length(i))) + segment.reach;
      const int64_t start = axis.source(i * tile, segment.first_tap);
      const int64_t begin = std::clamp<int64_t>(ceil_div(-start, source_step_), 0, count);
      const int64_t end = std::clamp(ceil_div(axis.input - start, source_step_), begin, count);
      pieces_.push_back({{to_size(begin), to_size(end - begin), to_size(count - end)},
                         end > begin ? to_size(start + begin * source_step_) : 0,
                         to_size(segment.place)});
    }
  }
}

}  // namespace twite::cpu

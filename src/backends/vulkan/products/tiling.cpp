// Arm's guide for Mali asks for vector loads, for neighbouring invocations at the same or at
// consecutive addresses, for at most 64 registers, and for no shared memory as a cache, since it is
// the same memory. So tiles live in registers on every device, and differ only in size.
#include "backends/vulkan/products/tiling.h"

#include <algorithm>

namespace twite::vulkan {
namespace {

constexpr int kInvocations = 64;

struct Habits {
  int panel_quads;
  int rows;  // The largest tile.
  int quads;
  int64_t busy;  // Tiles shrink until there are about this many invocations.
};

Habits habits_of(const Traits& traits) {
  // A load costs a software device as much as a hundred multiplications, and a spill next to none.
  if (traits.software) return {4, 8, 4, 0};
  switch (traits.vendor) {
    case Vendor::kNvidia:
    case Vendor::kAmd:
      return {8, 8, 2, 32768};
    case Vendor::kQualcomm:
    case Vendor::kIntel:
      return {8, 8, 1, 4096};
    default:  // 16 sums, 16 of x and their addresses fit Mali's registers.
      return {8, 4, 1, 4096};
  }
}

// The least power of two that is at least `count`, or else `most`.
int covering(int64_t count, int most) {
  int power = 1;
  while (power < count && power < most) power *= 2;
  return power;
}

}  // namespace

int panel_quads(const Traits& traits, int64_t columns) {
  const int most = habits_of(traits).panel_quads;
  const int64_t quads = std::max<int64_t>(ceil_div(columns, 4), 1);
  // One invocation has the whole panel there, so padding is work.
  if (traits.software) return static_cast<int>(ceil_div(quads, ceil_div(quads, most)));
  return covering(quads, most);
}

Tiling product_tiling(const Traits& traits, const Panels& panels, int64_t matrices, int64_t rows) {
  const int64_t quads = ceil_div(panels.matrices.columns, 4);
  const int64_t steps = panels.matrices.steps();
  const Habits habits = habits_of(traits);
  Tiling tiling{covering(rows, habits.rows), std::min(habits.quads, panels.quads)};
  if (traits.software) {
    // It runs one subgroup at a time, and pays for idle lanes.
    const int lanes = std::min(traits.subgroup_size, kInvocations);
    // A large tile takes it a third of a second to compile, which a small product never repays.
    if (static_cast<double>(matrices * rows) *
            static_cast<double>(quads * steps * panels.matrices.taps) <
        1 << 14) {
      return {2, 1, {lanes, 1, 1}, lanes};
    }
    const int down = covering(ceil_div(rows, tiling.rows), lanes);
    tiling.workgroup = {lanes / down, down, 1};
    return tiling;
  }
  const auto invocations = [&] {
    return matrices * ceil_div(rows, tiling.rows) * ceil_div(quads, tiling.quads);
  };
  if (invocations() < habits.busy) tiling.quads = 1;
  while (tiling.rows > 2 && invocations() < habits.busy) tiling.rows /= 2;
  const int across = panels.quads / tiling.quads;
  const int rest = kInvocations / across;
  tiling.least_across = across;
  // A lone row has nothing else to share out.
  if (rows == 1 && tiling.quads == 1 && steps >= 2 * int64_t{rest}) {
    tiling.workgroup = {across, 1, rest};
  } else {
    const int down = covering(ceil_div(rows, tiling.rows), rest);
    tiling.workgroup = {kInvocations / down, down, 1};
  }
  return tiling;
}

int depthwise_pixels(const Traits& traits, int64_t width) {
  if (!traits.software) return covering(width, 4);
  return width < 6 ? 2 : 8;
}

}  // namespace twite::vulkan

#include "runtime/strip_plan.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/checked.h"
#include "base/cpu.h"

namespace twite {
namespace {

constexpr size_t kMostStripLayers = 6;
// With fewer, a product's tiles are short, and its weights pass through the level 1 cache too
// often.
constexpr int64_t kLeastStripPixels = 96;
// Neighbouring bands both compute the rows between them, which may be one in this many.
constexpr int64_t kRowsForEachRepeated = 12;
// With so many for each thread, whole images are shared evenly enough.
constexpr int64_t kImagesToShare = 4;
// An image is huge if it has this many strips. Its bytes cost that share of their way to memory.
constexpr uint64_t kHugeStrips = 24;
constexpr double kSpilledShare = 0.25;

// Where the level 2 cache is smaller than this, strips still spare the way to memory.
int64_t strip_cache_bytes() {
  constexpr size_t kLeast = size_t{512} << 10;
  return static_cast<int64_t>(std::max(l2_cache_bytes(), kLeast));
}

// Whether each window meets the image, and what is fed does not broadcast along the rows.
bool can_be_cut(const StripLayer& layer, bool is_fed) {
  const RowRule& rule = layer.rule;
  if (layer.result.bytes == 0 || std::ranges::count(layer.operands, 0U, &TensorView::bytes) != 0) {
    return false;
  }
  if (rule.has_window) {
    const int64_t last_start = (layer.rows() - 1) * rule.stride - layer.padding;
    return layer.padding >= 0 && layer.padding < rule.reach &&
           last_start < layer.operands[0].shape[1];
  }
  if (!is_fed) return true;
  const Dims& fed = layer.operands[rule.fed].shape;
  return fed[0] == layer.result.shape[0] && fed[1] == layer.rows();
}

// Calls body(layer, rows) with how many rows of each inner result `rows` of the last one need.
template <class Body>
void for_inner_rows(std::span<const StripLayer> layers, int64_t rows, const Body& body) {
  for (size_t i = layers.size() - 1; i > 0; --i) {
    const RowRule& rule = layers[i].rule;
    if (rule.fed == 0) rows = (rows - 1) * rule.stride + rule.reach;
    rows = std::min(rows, layers[i - 1].rows());
    body(layers[i - 1], rows);
  }
}

bool repeats_few_rows(std::span<const StripLayer> layers, int64_t bands) {
  bool few = bands <= layers.back().rows();
  for_inner_rows(layers, 1, [&](const StripLayer& layer, int64_t rows) {
    const int64_t repeated = rows - layer.rows() / layers.back().rows();
    few = few && repeated * (bands - 1) * kRowsForEachRepeated <= layer.rows();
  });
  return few;
}

// The strips get half of the cache, and the weights a quarter. The rest is for what streams by.
std::optional<StripPlan> plan_together(std::span<const StripLayer> layers, int threads) {
  int64_t weight_bytes = 0;
  for (const StripLayer& layer : layers) {
    if (!can_be_cut(layer, &layer != layers.data())) return std::nullopt;
    weight_bytes = checked_add(weight_bytes, layer.rule.weight_bits / 8);
  }
  if (weight_bytes > strip_cache_bytes() / 4) return std::nullopt;

  // Threads get equal shares of the images' bands. With two each, a slow thread can be relieved.
  const Dims& last = layers.back().result.shape;
  const bool many_images = last[0] / kImagesToShare >= threads;
  StripPlan plan{.layers = layers.size(),
                 .bands = many_images ? 1 : threads / std::gcd<int64_t>(threads, last[0])};
  if (!repeats_few_rows(layers, plan.bands)) return std::nullopt;
  if (last[0] < threads && repeats_few_rows(layers, 2 * plan.bands)) plan.bands *= 2;

  const auto bytes_for = [&](int64_t rows) {
    uint64_t bytes = 0;
    for_inner_rows(layers, rows, [&](const StripLayer& layer, int64_t needed) {
      bytes += layer.row_bytes() * static_cast<uint64_t>(needed);
    });
    return bytes;
  };
  const int64_t band_rows = ceil_div(last[1], plan.bands);
  plan.rows = ceil_div(kLeastStripPixels, last[2]);
  if (plan.rows > band_rows) return std::nullopt;
  const auto room = static_cast<uint64_t>(strip_cache_bytes() / 2);
  if (bytes_for(plan.rows) > room) {
    // The rows of a huge image pass through the next cache, which is still better than memory.
    const uint64_t whole = bytes_for(last[1]);
    if (whole / kHugeStrips < bytes_for(plan.rows)) return std::nullopt;
    plan.spilled_bytes = static_cast<double>(whole) * static_cast<double>(last[0]);
  }
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(band_rows))); step > 0;
       step /= 2) {
    if (plan.rows + step <= band_rows && bytes_for(plan.rows + step) <= room) plan.rows += step;
  }
  return plan;
}

}  // namespace

size_t StripLayer::row_bytes() const {
  return byte_size(result.dtype, result.shape[2] * (pitch != 0 ? pitch : result.shape[3]));
}

RowRange StripLayer::reads(size_t operand, RowRange made) const {
  const int64_t all = operands[operand].shape[1];
  if (operand != 0 || !rule.has_window) return all == 1 ? RowRange{0, 1} : made;
  return {std::max<int64_t>(made.begin * rule.stride - padding, 0),
          std::min((made.end - 1) * rule.stride - padding + rule.reach, all)};
}

bool leaves_the_cache(const TensorView& tensor, int threads) {
  return tensor.bytes / static_cast<size_t>(threads) > static_cast<size_t>(strip_cache_bytes() / 2);
}

// Of all ways to cut the list, the one that leaves the fewest bytes between its pieces.
std::vector<StripPlan> plan_strips(std::span<const StripLayer> layers, int threads) {
  struct Cut {
    double bytes = 0;
    StripPlan last;
  };
  std::vector<Cut> best(layers.size() + 1);
  for (size_t end = 1; end <= layers.size(); ++end) {
    best[end] = {best[end - 1].bytes, {end - 1, 1}};
    for (size_t count = 2; count <= std::min(end, kMostStripLayers); ++count) {
      const size_t first = end - count;
      if (best[first].bytes >= best[end].bytes) continue;
      const auto plan = plan_together(layers.subspan(first, count), threads);
      const double bytes = plan ? best[first].bytes + kSpilledShare * plan->spilled_bytes : 0;
      if (!plan || bytes >= best[end].bytes) continue;
      best[end] = {bytes, *plan};
      best[end].last.first = first;
    }
    best[end].bytes += static_cast<double>(layers[end - 1].result.bytes);
  }
  std::vector<StripPlan> plans;
  for (size_t end = layers.size(); end > 0; end = best[end].last.first) {
    if (best[end].last.layers > 1) plans.push_back(best[end].last);
  }
  std::ranges::reverse(plans);
  return plans;
}

}  // namespace twite

#include "backends/cpu/thinned_product.h"

namespace twite::cpu {
namespace {

// The units are cut into this many grains, and at most the second number of them may be live.
constexpr int64_t kUnitGrains = 32;
constexpr int64_t kMostLiveGrains = 24;
// Below these sizes, looking for silent units and copying the rest costs what it could save.
constexpr int64_t kLeastThinnedSide = 128;
constexpr int64_t kLeastThinnedExamples = 16;
// Above this, the copies would leave the cache, and enlarge the arena.
constexpr int64_t kMostThinnedFloats = int64_t{1} << 18;
// These few examples mostly show that too many units are live, which saves reading the others.
constexpr int64_t kProbedExamples = 4;

// to[r] = the chosen columns of from[r], and then zeros.
void pick_columns(const float* from, int64_t rows, int64_t stride, std::span<const int32_t> chosen,
                  int64_t width, float* to) {
  for (int64_t row = 0; row < rows; ++row, from += stride, to += width) {
    std::fill(std::ranges::transform(chosen, to, [&](int32_t at) { return from[at]; }).out,
              to + width, 0.0F);
  }
}

// to = the chosen rows of `from`, and then rows of zeros.
void pick_rows(const float* from, int64_t columns, std::span<const int32_t> chosen, int64_t height,
               float* to) {
  float* const end = to + height * columns;
  for (const int32_t row : chosen) to = std::copy_n(from + row * columns, columns, to);
  std::fill(to, end, 0.0F);
}

}  // namespace

bool ThinnedProduct::may_pay(const Layout& layout) {
  const int64_t b_rows = layout.units_are_rows ? 0 : layout.columns;
  return std::min(layout.units, layout.columns) >= kLeastThinnedSide &&
         layout.examples >= kLeastThinnedExamples &&
         std::max(layout.examples, b_rows) <= kMostThinnedFloats / layout.units;
}

ThinnedProduct::ThinnedProduct(const Kernels& kernels, const Layout& layout, int threads)
    : kernels_(&kernels), layout_(layout), grain_(layout.units / kUnitGrains) {
  const auto [examples, units, columns, units_are_rows, b_by_column] = layout;
  ScratchLayout shared;
  bounds_ = shared.add<float>(2 * units);
  live_ = shared.add<int32_t>(units);
  a_ = shared.add<float>(examples * grain_ * kMostLiveGrains);
  b_ = shared.add<float>(units_are_rows ? 0 : columns * grain_ * kMostLiveGrains);
  products_.reserve(kMostLiveGrains);
  for (int64_t kept = grain_; kept <= grain_ * kMostLiveGrains; kept += grain_) {
    const Walk by_unit{{kept, 1}};
    const Walk by_example{{examples, kept}};
    const Walk& depth = units_are_rows ? by_example : by_unit;
    ScratchLayout scratch = shared;
    products_.emplace_back(kernels,
                           StridedProduct::Layout{.rows = units_are_rows ? by_unit : by_example,
                                                  .depth = depth,
                                                  .columns = columns,
                                                  .b_stride = b_by_column ? depth.size() : columns,
                                                  .b_by_column = b_by_column,
                                                  .out_stride = columns},
                           threads, scratch);
    scratch_size_.cover(scratch.size());
  }
}

// A NaN makes its unit live.
ThinnedProduct::Units ThinnedProduct::live_units(const float* a, int64_t examples,
                                                 const Scratch& scratch) const {
  const size_t units = to_size(layout_.units);
  float* least = bounds_.in(scratch);
  float* most = least + units;
  kernels_->fold_columns[kFoldMin](a, to_size(examples), units, nullptr, 1, least);
  kernels_->fold_columns[kFoldMax](a, to_size(examples), units, nullptr, 1, most);
  int32_t* live = live_.in(scratch);
  size_t count = 0;
  for (size_t unit = 0; unit < units; ++unit) {
    live[count] = static_cast<int32_t>(unit);
    count += static_cast<size_t>(least[unit] != 0) | static_cast<size_t>(most[unit] != 0);
  }
  return {live, count};
}

// The live rows were computed into the first ones. Going backwards overwrites none that is needed.
void ThinnedProduct::spread_rows(Units live, float* out) const {
  const int64_t columns = layout_.columns;
  int64_t done = layout_.units;
  for (int64_t i = std::ssize(live) - 1; i >= 0; --i) {
    const int64_t row = live[to_size(i)];
    std::fill(out + (row + 1) * columns, out + done * columns, 0.0F);
    if (row != i) std::copy_n(out + i * columns, columns, out + row * columns);
    done = row;
  }
  std::fill_n(out, done * columns, 0.0F);
}

bool ThinnedProduct::run(const StridedProduct::Operands& operands, const Scratch& scratch,
                         Team& team) const {
  Units live;
  for (const int64_t examples : {kProbedExamples, layout_.examples}) {
    live = live_units(operands.a, examples, scratch);
    if (std::ssize(live) > grain_ * kMostLiveGrains) return false;
  }
  const int64_t grains = std::max<int64_t>(ceil_div(std::ssize(live), grain_), 1);
  const int64_t kept = grains * grain_;

  StridedProduct::Operands thinned{a_.in(scratch), operands.b, operands.destination};
  pick_columns(operands.a, layout_.examples, layout_.units, live, kept, a_.in(scratch));
  if (!layout_.units_are_rows) {
    thinned.b = b_.in(scratch);
    if (layout_.b_by_column) {
      pick_columns(operands.b, layout_.columns, layout_.units, live, kept, b_.in(scratch));
    } else {
      pick_rows(operands.b, layout_.columns, live, kept, b_.in(scratch));
    }
  }
  products_[to_size(grains - 1)].run([&](int64_t /*matrix*/) { return thinned; }, scratch, team);
  if (layout_.units_are_rows) spread_rows(live, operands.destination.out);
  return true;
}

}  // namespace twite::cpu

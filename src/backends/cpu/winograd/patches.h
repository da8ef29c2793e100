// How an image is cut into Winograd's patches, and their way to terms.
#pragma once

#include "backends/cpu/geometry.h"
#include "backends/cpu/winograd/kernels.h"
#include "base/budget_vector.h"

namespace twite::cpu {

inline int line_terms(int taps) { return taps == 1 ? 1 : taps + kLineResults - 1; }
inline int term_count(const WinogradForm& form) {
  return line_terms(form.rows) * line_terms(form.columns);
}

// How many patches cover an axis of results. With a dilation, that many patches are interleaved.
int64_t patches_along(int64_t results, int64_t taps, int64_t dilation);

// Where the terms of a block of patches lie: [chunk of inputs][term][line][patch][kTermLine].
struct TermLayout {
  TermLayout() = default;
  TermLayout(const WinogradForm& form, int64_t patches, int64_t chunk_inputs);

  int64_t chunk = 0;
  int64_t line_stride = 0;
  int64_t term_stride = 0;
  int64_t chunk_stride = 0;
};

class PatchGrid {
 public:
  // `pitch` is from one pixel of the result to the next.
  PatchGrid(const WinogradForm& form, const Geometry& geometry, int64_t pitch);

  int64_t count() const { return batch_ * axes_[0].patches * axes_[1].patches; }
  // In the result, from one row or column of a patch to the next.
  int64_t row_stride() const { return down().result_step * down().window.dilation; }
  int64_t column_stride() const { return along().result_step * along().window.dilation; }

  // Some patches of some channels, and where their terms go.
  struct Work {
    const float* image;  // At the first of the channels.
    int64_t channels;
    int64_t first;
    int64_t patches;
    float* terms;
    float* room;  // For a copy of one patch.
    PatchTarget* targets;
    uint32_t* spoiled;  // A bit for each result whose window covers a NaN or an infinity.
  };
  void transform(const Work& work, const TermLayout& layout) const;

 private:
  struct Axis {
    Geometry::Axis window;
    int64_t patches;
    int64_t input_step;  // From one pixel to the next, in floats.
    int64_t result_step;
  };
  // A patch's place on one axis.
  struct Span {
    std::array<int64_t, kMaxLineTerms> inputs;  // Offsets, or -1 for padding.
    int64_t result;
    int results;
  };
  using Pixels = std::array<const float*, kMaxPatchTerms>;

  // The rows of an upright window's patches run down the image.
  const Axis& down() const { return axes_[upright_ ? 1 : 0]; }
  const Axis& along() const { return axes_[upright_ ? 0 : 1]; }
  static Span span_of(const Axis& axis, int64_t patch);
  bool to_terms(const Pixels& pixels, int64_t channels, const TermLayout& layout,
                float* terms) const;
  uint32_t make_finite(Pixels& pixels, int64_t channels, float* room) const;

  const WinogradForm* form_;
  int64_t batch_;
  std::array<Axis, 2> axes_;  // The image's height and width.
  bool upright_;
  BudgetVector<float> zeros_;
};

}  // namespace twite::cpu

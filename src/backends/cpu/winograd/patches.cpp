#include "backends/cpu/winograd/patches.h"

#include <cmath>

#include "backends/cpu/work.h"

namespace twite::cpu {

int64_t patches_along(int64_t results, int64_t taps, int64_t dilation) {
  if (taps == 1) return results;
  const int64_t period = checked_mul(kLineResults, dilation);
  return results / period * dilation + std::min(results % period, dilation);
}

// Terms are an odd number of lines apart, so that those of a patch meet different sets of the
// cache.
TermLayout::TermLayout(const WinogradForm& form, int64_t patches, int64_t chunk_inputs)
    : chunk(chunk_inputs),
      line_stride(patches * kTermLine),
      term_stride((ceil_div(chunk, kTermLine) * patches | 1) * kTermLine),
      chunk_stride(term_count(form) * term_stride) {}

PatchGrid::PatchGrid(const WinogradForm& form, const Geometry& geometry, int64_t pitch)
    : form_(&form),
      batch_(geometry.batch),
      upright_(geometry.width().kernel == 1),
      zeros_(to_size(geometry.channels)) {
  const auto axis = [](Geometry::Axis window, int64_t input_step, int64_t result_step) {
    if (window.kernel == 1) window.dilation = 1;
    return Axis{window, patches_along(window.output, window.kernel, window.dilation), input_step,
                result_step};
  };
  const Geometry::Axis& width = geometry.width();
  axes_ = {axis(geometry.axes[1], width.input * geometry.channels, width.output * pitch),
           axis(width, geometry.channels, pitch)};
}

PatchGrid::Span PatchGrid::span_of(const Axis& axis, int64_t patch) {
  const Geometry::Axis& window = axis.window;
  const int most = window.kernel == 1 ? 1 : kLineResults;
  const int64_t dilation = window.dilation;
  const int64_t first =
      dilation == 1 ? patch * most : patch / dilation * dilation * most + patch % dilation;
  Span span{.result = first * axis.result_step};
  while (span.results < most && first + span.results * dilation < window.output) ++span.results;
  for (int i = 0; i < window.kernel + most - 1; ++i) {
    const int64_t source = window.source(first, i);
    span.inputs[to_size(i)] = window.inside(source) ? source * axis.input_step : -1;
  }
  return span;
}

void PatchGrid::transform(const Work& work, const TermLayout& layout) const {
  auto [image, channels, first, patches, terms, room, targets, spoiled] = work;
  const auto& [height, width] = axes_;
  const int rows = line_terms(form_->rows);
  const int columns = line_terms(form_->columns);
  int64_t x = first % width.patches;
  int64_t y = first / width.patches % height.patches;
  int64_t n = first / width.patches / height.patches;
  std::array<Span, 2> spans{span_of(height, y)};
  const Span& of_rows = spans[upright_ ? 1 : 0];
  const Span& of_columns = spans[upright_ ? 0 : 1];
  Pixels pixels;
  for (int64_t p = 0; p < patches; ++p, terms += kTermLine) {
    spans[1] = span_of(width, x);
    const float* picture = image + n * height.window.input * height.input_step;
    const float** pixel = pixels.data();
    for (int row = 0; row < rows; ++row) {
      const int64_t start = of_rows.inputs[to_size(row)];
      for (int column = 0; column < columns; ++column) {
        const int64_t offset = of_columns.inputs[to_size(column)];
        *pixel++ = (start | offset) < 0 ? zeros_.data() : picture + start + offset;
      }
    }
    spoiled[p] = 0;
    if (!to_terms(pixels, channels, layout, terms)) {
      spoiled[p] = make_finite(pixels, channels, room);
      to_terms(pixels, channels, layout, terms);
    }
    const int64_t result = n * height.window.output * height.result_step;
    targets[p] = {to_size(result + of_rows.result + of_columns.result), of_rows.results,
                  of_columns.results};

    if (++x < width.patches) continue;
    x = 0;
    if (++y == height.patches) {
      y = 0;
      ++n;
    }
    spans[0] = span_of(height, y);
  }
}

bool PatchGrid::to_terms(const Pixels& pixels, int64_t channels, const TermLayout& layout,
                         float* terms) const {
  bool finite = true;
  for (int64_t first = 0; first < channels; first += layout.chunk, terms += layout.chunk_stride) {
    finite &= form_->transform_patch({pixels.data(), to_size(first),
                                      to_size(std::min(layout.chunk, channels - first)), terms,
                                      to_size(layout.term_stride), to_size(layout.line_stride)});
  }
  return finite;
}

// A NaN or an infinity would spread over the whole patch. This copies the patch with zeros in their
// place, and gives the results that should have met one.
uint32_t PatchGrid::make_finite(Pixels& pixels, int64_t channels, float* room) const {
  // A pixel is in the windows of the results up to taps - 1 before it.
  const auto covering = [](int i, int taps) {
    return ((1U << taps) - 1) << i >> (taps - 1) & ((1U << kLineResults) - 1);
  };
  const int columns = line_terms(form_->columns);
  uint32_t spoiled = 0;
  for (int i = 0; i < term_count(*form_); ++i, room += channels) {
    const float* from = std::exchange(pixels[to_size(i)], room);
    bool finite = true;
    for (int64_t c = 0; c < channels; ++c) {
      finite &= std::isfinite(from[c]);
      room[c] = std::isfinite(from[c]) ? from[c] : 0;
    }
    for (int row = 0; !finite && row < kLineResults; ++row) {
      if ((covering(i / columns, form_->rows) >> row & 1U) == 0) continue;
      spoiled |= covering(i % columns, form_->columns) << row * kLineResults;
    }
  }
  return spoiled;
}

}  // namespace twite::cpu

#include "backends/cpu/geometry.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/short_copy.h"

namespace twite::cpu {
namespace {

// Calls body(row of the window, input row or null, output x, offset in the block, length) for each
// row of the window over each run of the block's pixels that lies in one output row.
template <class Body>
void for_window_rows(const Geometry& geometry, const float* image, int64_t first, int64_t count,
                     const Body& body) {
  const auto& [depth, height, width] = geometry.axes;
  int64_t x = first % width.output;
  int64_t y = first / width.output % height.output;
  int64_t z = first / width.output / height.output % depth.output;
  int64_t n = first / width.output / height.output / depth.output;
  for (int64_t done = 0; done < count;) {
    const int64_t length = std::min(count - done, width.output - x);
    int64_t window_row = 0;
    for (int64_t kz = 0; kz < depth.kernel; ++kz) {
      for (int64_t ky = 0; ky < height.kernel; ++ky) {
        const int64_t iz = depth.source(z, kz);
        const int64_t iy = height.source(y, ky);
        const float* row = nullptr;
        if (depth.inside(iz) && height.inside(iy)) {
          row = image +
                ((n * depth.input + iz) * height.input + iy) * width.input * geometry.channels;
        }
        body(window_row++, row, x, done, length);
      }
    }
    done += length;
    x = 0;
    if (++y < height.output) continue;
    y = 0;
    if (++z < depth.output) continue;
    z = 0;
    ++n;
  }
}

// entries[i] = first + i * step. With few channels, a plain loop takes as long as the kernel does.
void fill_evenly(const float** entries, int64_t count, const float* first, int64_t step) {
  using Addresses = uintptr_t __attribute__((vector_size(16)));
  constexpr int64_t kEach = sizeof(Addresses) / sizeof(uintptr_t);
  if (count < 2 * kEach) {
    for (int64_t i = 0; i < count; ++i) entries[i] = first + i * step;
    return;
  }
  const uintptr_t bytes = static_cast<uintptr_t>(step) * sizeof(float);
  Addresses low{};
  for (int i = 0; i < kEach; ++i) low[i] = reinterpret_cast<uintptr_t>(first) + i * bytes;
  const Addresses last = low + static_cast<uintptr_t>(count - 2 * kEach) * bytes;
  const auto put = [&](int64_t i, Addresses addresses) {
    const Addresses next = addresses + uintptr_t{kEach} * bytes;
    std::memcpy(static_cast<void*>(entries + i), &addresses, sizeof(addresses));
    std::memcpy(static_cast<void*>(entries + i + kEach), &next, sizeof(next));
  };
  for (int64_t i = 0; i + 2 * kEach < count; i += 2 * kEach) {
    put(i, low);
    low += uintptr_t{2 * kEach} * bytes;
  }
  put(count - 2 * kEach, last);
}

// Fills `length` entries, of which entry i is for the `span` pixels of `row` from source + i *
// stride on. Where the row does not have them all, `outside(their first)` gives the entry.
template <class Outside>
void fill_run(const Geometry::Axis& width, const float* row, int64_t channels, int64_t source,
              int64_t span, int64_t length, const float** entries, const Outside& outside) {
  const int64_t stride = width.stride;
  int64_t begin = 0;
  int64_t end = length;
  for (; begin < end && source + begin * stride < 0; ++begin) {
    entries[begin] = outside(source + begin * stride);
  }
  for (; end > begin && source + (end - 1) * stride + span > width.input; --end) {
    entries[end - 1] = outside(source + (end - 1) * stride);
  }
  if (begin == end) return;
  fill_evenly(entries + begin, end - begin, row + (source + begin * stride) * channels,
              stride * channels);
}

}  // namespace

int64_t Geometry::place(int64_t pixel) const {
  if (!has_gaps()) return pixel;
  int64_t place = 0;
  int64_t stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    place += (axis->first + pixel % axis->output * axis->step) * stride;
    pixel /= axis->output;
    stride *= axis->extent;
  }
  return place + pixel * stride;
}

Geometry window_geometry(const Window& window, const BindContext& context) {
  return window_geometry(window, context, context.outputs[0]);
}

Geometry window_geometry(const Window& window, const BindContext& context, const Dims& output) {
  const Dims& input = context.inputs[0];
  Geometry geometry{.batch = input[0], .channels = input.back()};
  for (int i = 0; i < window.rank(); ++i) {
    geometry.axes[3 - window.rank() + i] = {.input = input[i + 1],
                                            .output = output[i + 1],
                                            .kernel = window.kernel[i],
                                            .stride = window.stride[i],
                                            .dilation = window.dilation[i],
                                            .pad = i == 0 && context.top_padding
                                                       ? *context.top_padding
                                                       : context.evaluate(window.pad_begin[i]),
                                            .extent = output[i + 1]};
  }
  return geometry;
}

Geometry matrix_geometry(int64_t rows, int64_t columns) {
  Geometry geometry{.channels = columns};
  geometry.axes[2] = {.input = rows, .output = rows, .extent = rows};
  return geometry;
}

Geometry flattened(const Geometry& geometry) {
  for (const Geometry::Axis& axis : geometry.axes) {
    const bool plain = axis.kernel == 1 && axis.stride == 1 && axis.pad == 0 && axis.step == 1;
    if (!plain || axis.input != axis.output) return geometry;
  }
  return matrix_geometry(geometry.pixels(), geometry.channels);
}

void fill_table(const Geometry& geometry, const float* image, const float* padding, int64_t first,
                int64_t count, const float** table) {
  const Geometry::Axis width = geometry.width();
  const int64_t channels = geometry.channels;
  for_window_rows(
      geometry, image, first, count,
      [&](int64_t window_row, const float* row, int64_t x, int64_t offset, int64_t length) {
        for (int64_t k = 0; k < width.kernel; ++k) {
          const float** entries = table + (window_row * width.kernel + k) * count + offset;
          if (row == nullptr) {
            std::fill_n(entries, length, padding);
          } else {
            fill_run(width, row, channels, width.source(x, k), 1, length, entries,
                     [&](int64_t /*source*/) { return padding; });
          }
        }
      });
}

void fill_row_table(const Geometry& geometry, const float* image, const float* zeros, int64_t first,
                    int64_t count, const float** table, float* pieces) {
  const Geometry::Axis width = geometry.width();
  const int64_t channels = geometry.channels;
  for_window_rows(
      geometry, image, first, count,
      [&](int64_t window_row, const float* row, int64_t x, int64_t offset, int64_t length) {
        const float** entries = table + window_row * count + offset;
        if (row == nullptr) {
          std::fill_n(entries, length, zeros);
          return;
        }
        const auto pieced = [&](int64_t source) {
          const float* piece = pieces;
          for (int64_t k = source; k < source + width.kernel; ++k, pieces += channels) {
            copy_short(pieces, width.inside(k) ? row + k * channels : zeros,
                       static_cast<size_t>(channels) * sizeof(float));
          }
          return piece;
        };
        fill_run(width, row, channels, width.source(x, 0), width.kernel, length, entries, pieced);
      });
}

}  // namespace twite::cpu

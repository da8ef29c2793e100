#include "backends/cpu/int8_product/strip.h"

#include "backends/cpu/work.h"

namespace twite::cpu::int8_product {
namespace {

// Starting a copy takes as long as copying this many elements.
constexpr double kCopyOverhead = 192;

// How much of the input `outputs` neighbours span.
int64_t span_of(const Geometry::Axis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
}

// The parts of `count` positions from `first` on that lie before the input, in it, and after it.
struct Overlap {
  Overlap(const Geometry::Axis& axis, int64_t first, int64_t count)
      : before(std::clamp<int64_t>(-first, 0, count)),
        inside(std::clamp<int64_t>(axis.input - first, before, count) - before),
        after(count - before - inside) {}

  int64_t before;
  int64_t inside;
  int64_t after;
};

}  // namespace

Strip::Strip(const Table& table, const PanelLayout& layout, const Geometry& geometry, int64_t rows,
             int64_t columns, bool as_is)
    : table_(&table),
      geometry_(geometry),
      element_bytes_(table.widens ? 2 : 1),
      run_depth_(to_size(layout.run_depth)),
      pixels_(to_size(round_up(rows * columns, kTermPixels))) {
  if (layout.runs == 0) return;
  const auto& [depth, height, width] = geometry.axes;
  const int64_t channels = geometry.channels;
  const bool padded = std::ranges::any_of(geometry.axes, [](const Geometry::Axis& axis) {
    return axis.pad > 0 || axis.source(axis.output - 1, axis.kernel - 1) >= axis.input;
  });
  const auto real = [](int64_t size) { return static_cast<double>(size); };
  const double region = real(depth.kernel) * real(span_of(height, rows)) *
                        real(span_of(width, columns)) * real(channels);
  const double taps =
      real(rows * columns) * real(geometry.taps()) * (real(channels) + kCopyOverhead);

  // From one pixel to the next along a row and down, and from one tap to the next along each axis.
  std::array<int64_t, 2> pixel_steps{};
  std::array<int64_t, 3> tap_steps{};
  int64_t elements = 0;
  const auto step = [](int64_t count, int64_t by, int64_t stride) {
    return count > 1 ? by * stride : 0;
  };
  if (as_is && !padded && layout.run_depth == layout.run_taps * layout.inputs) {
    row_stride_ = width.input * channels;
    plane_stride_ = step(depth.kernel, depth.dilation, height.input * row_stride_);
  } else if (region <= taps) {
    kind_ = Kind::kRegion;
    row_stride_ = checked_mul(span_of(width, columns), channels);
    plane_stride_ = checked_mul(span_of(height, rows), row_stride_);
    elements = checked_mul(depth.kernel, plane_stride_);
  } else {
    kind_ = Kind::kTaps;
    const int64_t window = checked_mul(geometry.taps(), channels);
    elements = checked_mul(rows * columns, window);
    pixel_steps = {columns * window, window};
    tap_steps = {height.kernel * width.kernel * channels, width.kernel * channels, channels};
  }
  if (kind_ != Kind::kTaps) {
    pixel_steps = {step(rows, height.stride, row_stride_), step(columns, width.stride, channels)};
    tap_steps = {plane_stride_, step(height.kernel, height.dilation, row_stride_),
                 step(width.kernel, width.dilation, channels)};
  }
  if (kind_ != Kind::kInPlace) {
    bytes_ = checked_add(checked_mul(elements, element_bytes_), kSlackBytes);
  }

  for (int64_t y = 0; y < rows; ++y) {
    for (int64_t x = 0; x < columns; ++x) {
      pixels_[to_size(y * columns + x)] = to_size(y * pixel_steps[0] + x * pixel_steps[1]);
    }
  }
  for (int64_t z = 0; z < depth.kernel; ++z) {
    for (int64_t y = 0; y < height.kernel; ++y) {
      for (int64_t x = 0; x < width.kernel; x += layout.run_taps) {
        runs_.push_back(to_size(z * tap_steps[0] + y * tap_steps[1] + x * tap_steps[2]));
      }
    }
  }
}

Windows Strip::make(const Block& block, const uint8_t* x, uint8_t flip, uint8_t padding,
                    std::byte* room) const {
  Windows windows{room, pixels_.data(), runs_.data(), runs_.size(), run_depth_};
  const ConvertArgs args{.flip = flip, .padding = padding, .to = room};
  if (kind_ == Kind::kRegion) {
    copy_region(block, x, args);
  } else if (kind_ == Kind::kTaps) {
    copy_taps(block, x, args);
  } else if (!runs_.empty()) {
    const auto& [depth, height, width] = geometry_.axes;
    windows.elements = plane(x, block.image, depth.source(block.z, 0)) +
                       height.source(block.y, 0) * row_stride_ +
                       width.source(block.x, 0) * geometry_.channels;
  }
  return windows;
}

const uint8_t* Strip::plane(const uint8_t* x, int64_t image, int64_t z) const {
  const auto& [depth, height, width] = geometry_.axes;
  return x + (image * depth.input + z) * height.input * width.input * geometry_.channels;
}

// Each copy writes a little past its end, so they go in the order of memory.
void Strip::copy_region(const Block& block, const uint8_t* x, ConvertArgs args) const {
  const auto& [depth, height, width] = geometry_.axes;
  const int64_t channels = geometry_.channels;
  const int64_t top = height.source(block.y, 0);
  const int64_t left = width.source(block.x, 0);
  const int64_t rows = span_of(height, block.rows);
  const Overlap down(height, top, rows);
  const Overlap across(width, left, span_of(width, block.columns));
  auto* const room = static_cast<std::byte*>(args.to);
  args.to_stride = to_size(row_stride_);

  for (int64_t k = 0; k < depth.kernel; ++k) {
    const auto at_row = [&](int64_t row) {
      return room + (k * plane_stride_ + row * row_stride_) * element_bytes_;
    };
    const auto pad_rows = [&](int64_t first, int64_t count) {
      if (count == 0) return;
      table_->convert({.rows = 1,
                       .before = to_size(count * row_stride_),
                       .flip = args.flip,
                       .padding = args.padding,
                       .to = at_row(first)});
    };
    const int64_t z = depth.source(block.z, k);
    if (!depth.inside(z) || down.inside == 0 || across.inside == 0) {
      pad_rows(0, rows);
      continue;
    }
    pad_rows(0, down.before);
    args.from = plane(x, block.image, z) +
                ((top + down.before) * width.input + left + across.before) * channels;
    args.from_stride = to_size(width.input * channels);
    args.rows = to_size(down.inside);
    args.before = to_size(across.before * channels);
    args.count = to_size(across.inside * channels);
    args.after = to_size(across.after * channels);
    args.to = at_row(down.before);
    table_->convert(args);
    pad_rows(rows - down.after, down.after);
  }
}

void Strip::copy_taps(const Block& block, const uint8_t* x, ConvertArgs args) const {
  const auto& [depth, height, width] = geometry_.axes;
  const int64_t channels = geometry_.channels;
  args.rows = 1;
  const auto copy_window = [&](int64_t oy, int64_t ox) {
    for (int64_t kz = 0; kz < depth.kernel; ++kz) {
      for (int64_t ky = 0; ky < height.kernel; ++ky) {
        for (int64_t kx = 0; kx < width.kernel; ++kx) {
          const int64_t iz = depth.source(block.z, kz);
          const int64_t iy = height.source(oy, ky);
          const int64_t ix = width.source(ox, kx);
          const bool inside = depth.inside(iz) && height.inside(iy) && width.inside(ix);
          args.from = inside ? plane(x, block.image, iz) + (iy * width.input + ix) * channels : x;
          args.count = inside ? to_size(channels) : 0;
          args.before = to_size(channels) - args.count;
          table_->convert(args);
          args.to = static_cast<std::byte*>(args.to) + channels * element_bytes_;
        }
      }
    }
  };
  for (int64_t y = 0; y < block.rows; ++y) {
    for (int64_t i = 0; i < block.columns; ++i) copy_window(block.y + y, block.x + i);
  }
}

}  // namespace twite::cpu::int8_product

#include "image/converter.h"

#include <algorithm>
#include <cstring>

#include "base/checked.h"
#include "base/error.h"
#include "base/tensor.h"
#include "image/rows.h"

namespace twite::image {
namespace {

constexpr size_t kLevels = 256;

// The distances in a tensor, in bytes.
struct Steps {
  explicit Steps(const Settings& settings) : element(byte_size(settings.dtype, 1)) {
    const bool planar = settings.layout == Layout::kNchw;
    pixel[0] = static_cast<ptrdiff_t>(planar ? element : element * settings.channel_count());
    pixel[1] = pixel[0] * settings.size[0];
    channel = planar ? static_cast<size_t>(pixel[1] * settings.size[1]) : element;
  }

  size_t element;
  size_t channel;
  Axes<ptrdiff_t> pixel;
};

template <size_t kBytes>
void look_up_each(const uint8_t* levels, size_t level_step, size_t count, const std::byte* elements,
                  std::byte* out, ptrdiff_t step) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(out + static_cast<ptrdiff_t>(i) * step, elements + levels[i * level_step] * kBytes,
                kBytes);
  }
}

// Writes the element of each of `count` levels.
auto look_up_for(size_t element_bytes) {
  if (element_bytes == 1) return look_up_each<1>;
  if (element_bytes == 2) return look_up_each<2>;
  return element_bytes == 4 ? look_up_each<4> : look_up_each<8>;
}

void require_apart(const Picture& picture, const void* data, size_t bytes) {
  const auto start = reinterpret_cast<uintptr_t>(data);
  for (const Plane& plane : picture.planes) {
    const auto other = reinterpret_cast<uintptr_t>(plane.data);
    if (other <= start ? start - other < plane.bytes : other - start < bytes) {
      fail(Code::kInvalidArgument, "the tensor overlaps the picture in memory");
    }
  }
}

}  // namespace

void Converter::convert(const Settings& settings, const Picture& picture, void* data,
                        size_t bytes) {
  const size_t needed = tensor_bytes(settings);
  if (bytes != needed) {
    fail(Code::kInvalidArgument, settings.size[0], 'x', settings.size[1], " pixels of ",
         settings.channel_count(), ' ', settings.dtype, " take ", needed, " bytes, but got ",
         bytes);
  }
  require_apart(picture, data, bytes);
  if (settings_ != settings) tabulate(settings);
  if (view_ != picture.view) plan(settings, picture.view);
  pad(static_cast<std::byte*>(data));
  resize(picture, static_cast<std::byte*>(data));
}

void Converter::tabulate(const Settings& settings) {
  const size_t count = settings.channel_count() * kLevels;
  elements_ = Buffer(byte_size(settings.dtype, static_cast<int64_t>(count)));
  for (size_t i = 0; i < count; ++i) {
    store_float(settings.dtype, elements_.data(), static_cast<int64_t>(i),
                element_for(settings, i / kLevels, static_cast<int>(i % kLevels)));
  }
  settings_ = settings;
  view_.reset();
}

void Converter::plan(const Settings& settings, const View& view) {
  view_.reset();
  placement_ = place(settings, view);
  Axes<int> lost;
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t upright = view.other(axis);
    filters_[axis].plan(view.size[axis], placement_.kept[upright], placement_.size[upright],
                        view.reversed[axis]);
    lost[upright] = view.size[axis] - placement_.size[upright];
  }
  // The order is Pillow 13's, for the upright picture. It shows in the rounding.
  across_first_ = (lost[1] > std::max(2 * lost[0], 0)) == view.transposed;

  // One row of each width, and those of a run.
  const int64_t old_width = filters_[0].count();
  const int64_t new_width = std::ssize(filters_[0].runs());
  const int64_t held = filters_[1].longest_run() * (across_first_ ? new_width : old_width);
  const auto bytes = checked_cast<size_t>(4 * (old_width + new_width + held));
  if (scratch_.size() < bytes) scratch_ = Buffer(bytes);
  rows_.resize(2 * static_cast<size_t>(filters_[1].longest_run()));
  view_ = view;
}

void Converter::pad(std::byte* tensor) const {
  const Settings& settings = *settings_;
  if (placement_.size == settings.size) return;
  std::array colour = {static_cast<uint8_t>(settings.padding >> 16),
                       static_cast<uint8_t>(settings.padding >> 8),
                       static_cast<uint8_t>(settings.padding)};
  if (settings.gray()) colour[0] = luma(colour[0], colour[1], colour[2]);
  if (settings.channels == Channels::kBgr) std::swap(colour[0], colour[2]);

  const Steps steps(settings);
  const auto look_up = look_up_for(steps.element);
  const auto fill = [&](int y, int left, int right) {
    for (size_t c = 0; left < right && c < settings.channel_count(); ++c) {
      look_up(&colour[c], 0, static_cast<size_t>(right - left),
              elements_.data() + c * kLevels * steps.element,
              tensor + c * steps.channel + y * steps.pixel[1] + left * steps.pixel[0],
              steps.pixel[0]);
    }
  };
  const auto [left, top] = placement_.start;
  for (int y = 0; y < settings.size[1]; ++y) {
    const bool in_bar = y < top || y >= top + placement_.size[1];
    fill(y, 0, left);
    fill(y, in_bar ? left : left + placement_.size[0], settings.size[0]);
  }
}

void Converter::resize(const Picture& picture, std::byte* tensor) {
  const Settings& settings = *settings_;
  const View& view = picture.view;
  const Filter& columns = filters_[0];
  const Filter& rows = filters_[1];

  // Where the first stored pixel goes, and how far each stored axis moves it.
  const Steps steps(settings);
  ptrdiff_t corner = 0;
  Axes<ptrdiff_t> moves;
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t upright = view.other(axis);
    const int last = view.reversed[axis] ? placement_.size[upright] - 1 : 0;
    corner += (placement_.start[upright] + last) * steps.pixel[upright];
    moves[axis] = view.reversed[axis] ? -steps.pixel[upright] : steps.pixel[upright];
  }
  std::array places = channel_places(picture, settings.gray());
  if (settings.channels == Channels::kBgr) std::swap(places[0], places[2]);
  const auto look_up = look_up_for(steps.element);

  const int old_width = columns.count();
  const size_t new_width = columns.runs().size();
  const int held_width = across_first_ ? static_cast<int>(new_width) : old_width;
  auto* const old_row = scratch_.as<uint8_t>();
  uint8_t* const new_row = old_row + 4 * static_cast<size_t>(old_width);
  uint8_t* const ring = new_row + 4 * new_width;
  const size_t slots = rows_.size() / 2;
  const auto read = [&](int y, uint8_t* scratch) {
    return read_row(picture, settings.gray(), view.start[0] + columns.first(), view.start[1] + y,
                    old_width, scratch);
  };

  int next = 0;
  for (const Filter::Run& run : rows.runs()) {
    for (next = std::max(next, run.first); next < run.first + run.count; ++next) {
      const size_t slot = static_cast<size_t>(next) % slots;
      uint8_t* const held = ring + 4 * slot * static_cast<size_t>(held_width);
      if (across_first_) columns.across(read(next, old_row), held);
      // Listed twice, so that a run's rows are adjacent wherever in the ring it starts.
      rows_[slot] = rows_[slot + slots] = across_first_ ? held : read(next, held);
    }
    rows.down(run, &rows_[static_cast<size_t>(run.first) % slots], held_width,
              across_first_ ? new_row : old_row);
    if (!across_first_) columns.across(old_row, new_row);
    for (size_t c = 0; c < settings.channel_count(); ++c) {
      look_up(new_row + places[c], 4, new_width, elements_.data() + c * kLevels * steps.element,
              tensor + c * steps.channel + corner, moves[0]);
    }
    corner += moves[1];
  }
}

}  // namespace twite::image

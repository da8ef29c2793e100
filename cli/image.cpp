#include "image.h"

#include <stb_image.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

// stb_image reads zeros past the end of its input, and would pass a truncated photo as a sound one.
// Feeding it through callbacks shows whether it ran out.
struct Feed {
  std::string_view rest;
  bool ran_out = false;
};

int feed_read(void* user, char* data, int wanted) {
  Feed& feed = *static_cast<Feed*>(user);
  if (wanted > 0 && feed.rest.empty()) feed.ran_out = true;
  const size_t size = feed.rest.copy(data, static_cast<size_t>(std::max(wanted, 0)));
  feed.rest.remove_prefix(size);
  return static_cast<int>(size);
}

void feed_skip(void* user, int count) {
  Feed& feed = *static_cast<Feed*>(user);
  feed.rest.remove_prefix(std::min(feed.rest.size(), static_cast<size_t>(std::max(count, 0))));
}

int feed_ended(void* user) { return static_cast<Feed*>(user)->rest.empty() ? 1 : 0; }

constexpr stbi_io_callbacks kFeedCallbacks{feed_read, feed_skip, feed_ended};

// How to read the stored pixels for each EXIF orientation: swap the axes, then mirror them.
struct Turn {
  bool swap, mirror_x, mirror_y;
};
constexpr Turn kTurns[] = {
    {false, false, false}, {false, true, false}, {false, true, true}, {false, false, true},
    {true, false, false},  {true, false, true},  {true, true, true},  {true, true, false},
};

Image upright(const uint8_t* rgb, Size stored, Turn turn) {
  Image image(turn.swap ? Size{stored.height, stored.width} : stored, 3);
  for (int y = 0; y < image.size.height; ++y) {
    for (int x = 0; x < image.size.width; ++x) {
      int column = turn.swap ? y : x;
      int row = turn.swap ? x : y;
      if (turn.mirror_x) column = stored.width - 1 - column;
      if (turn.mirror_y) row = stored.height - 1 - row;
      const auto from = static_cast<size_t>(int64_t{row} * stored.width + column) * 3;
      std::memcpy(&image.pixels[image.offset(x, y)], rgb + from, 3);
    }
  }
  return image;
}

void check_pixel_count(std::string_view bytes) {
  Feed feed{bytes};
  int width = 0;
  int height = 0;
  if (stbi_info_from_callbacks(&kFeedCallbacks, &feed, &width, &height, nullptr) == 0) return;
  const int64_t rows = std::abs(int64_t{height});  // Negative in a BMP that starts at the top.
  if (width * rows > kMostImagePixels) {
    throw Failure(format("at %dx%lld pixels it is too large: scale it down first", width,
                         static_cast<long long>(rows)));
  }
}

}  // namespace

const char* photo_format(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8\xFF")) return "JPEG";
  if (bytes.starts_with("\x89PNG\r\n\x1A\n")) return "PNG";
  return bytes.starts_with("BM") ? "BMP" : nullptr;
}

Photo decode_photo(std::string_view bytes) {
  const char* kind = photo_format(bytes);
  check_pixel_count(bytes);
  Feed feed{bytes};
  Size size;
  int channels = 0;
  const std::unique_ptr<uint8_t, void (*)(void*)> rgb(
      stbi_load_from_callbacks(&kFeedCallbacks, &feed, &size.width, &size.height, &channels, 3),
      stbi_image_free);
  if (feed.ran_out || (!rgb && feed.rest.empty())) {
    throw Failure(format("this %s file is cut short or damaged: copy it again", kind));
  }
  if (!rgb || size.width <= 0 || size.height <= 0) {
    const char* reason = rgb ? "no pixels" : stbi_failure_reason();
    throw Failure(format("this %s file is damaged, or of a rare kind (%s): save it again as PNG",
                         kind, reason ? reason : "no reason given"));
  }
  const int orientation = exif_orientation(bytes);
  return {upright(rgb.get(), size, kTurns[orientation - 1]), kind, orientation, channels % 2 == 0};
}

// ITU-R 601 luma, in 16-bit fixed point.
Image to_grey(const Image& colour) {
  Image grey(colour.size, 1);
  for (size_t i = 0; i < grey.pixels.size(); ++i) {
    const uint8_t* rgb = &colour.pixels[3 * i];
    const int luma = rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471;
    grey.pixels[i] = static_cast<uint8_t>((luma + 0x8000) >> 16);
  }
  return grey;
}

}  // namespace twite::cli

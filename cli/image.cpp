#include "image.h"

#include <stb_image.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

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

Photo decode_photo(std::string_view bytes, bool signed_levels) {
  const char* kind = photo_format(bytes);
  check_pixel_count(bytes);
  Feed feed{bytes};
  Size size;
  int channels = 0;
  std::unique_ptr<uint8_t, void (*)(void*)> rgb(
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
  const size_t count =
      signed_levels ? size_t{3} * static_cast<size_t>(size.width * size.height) : 0;
  for (uint8_t& level : Span(rgb.get(), count)) level ^= 0x80;
  return {size, std::move(rgb), kind, exif_orientation(bytes), channels % 2 == 0};
}

Pixels Photo::upright() const {
  // For each EXIF orientation: the clockwise turn, and whether a mirror follows it.
  constexpr std::pair<int, bool> kTurns[] = {{0, false}, {0, true},   {180, false}, {180, true},
                                             {90, true}, {90, false}, {270, true},  {270, false}};
  const auto [degrees, mirrored] = kTurns[orientation - 1];
  const size_t bytes = size_t{3} * static_cast<size_t>(stored.width * stored.height);
  Pixels pixels;
  pixels.set_packed(PixelFormat::kRgb, stored.width, stored.height, rgb.get(), bytes);
  pixels.set_orientation(degrees, mirrored);
  return pixels;
}

}  // namespace twite::cli

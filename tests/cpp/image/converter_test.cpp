// tests/python/test_images.py compares far more cases with Pillow. These run on each processor.

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <functional>
#include <twite/cpp/image.hpp>
#include <twite/cpp/limits.hpp>

#include "support/allocations.h"
#include "support/guarded.h"

namespace twite {
namespace {

using test::Guarded;

void scramble(void* data, size_t count) {
  for (uint32_t i = 0; i < count; ++i) {
    static_cast<uint8_t*>(data)[i] = static_cast<uint8_t>(i * i * 2654435761U >> 24);
  }
}

uint32_t adler32(const std::vector<uint8_t>& bytes) {
  uint32_t low = 1;
  uint32_t high = 0;
  for (const uint8_t byte : bytes) {
    low = (low + byte) % 65521;
    high = (high + low) % 65521;
  }
  return high << 16 | low;
}

std::vector<uint8_t> levels_of(const Pixels& pixels, int width, int height,
                               ImageFit fit = ImageFit::kStretch) {
  ImageConverter converter(width, height,
                           {.fit = fit, .layout = ImageLayout::kNhwc, .dtype = DType::kUint8});
  std::vector<uint8_t> levels(converter.bytes());
  converter.convert(pixels, levels);
  return levels;
}

void expect_refused(const std::string& words, const std::function<void()>& call) {
  try {
    call();
    ADD_FAILURE() << "no error with: " << words;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Status::kInvalidArgument);
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
  }
}

TEST(Images, HaveTheChecksumsOfPillowsResults) {
  struct Case {
    int width, height, new_width, new_height, degrees;
    ImageFit fit;
    uint32_t checksum;  // test_images.py holds these to Pillow.
  };
  const Case cases[] = {
      {160, 120, 57, 57, 0, ImageFit::kStretch, 0x6fa4f60d},
      {160, 120, 57, 57, 90, ImageFit::kCenterCrop, 0x1ff3f30a},
      {160, 120, 57, 57, 180, ImageFit::kLetterbox, 0xf3494df2},
      {37, 23, 61, 100, 270, ImageFit::kLetterbox, 0x91e691b7},
      {37, 23, 37, 5, 0, ImageFit::kStretch, 0x88421196},
      {300, 200, 1, 1, 90, ImageFit::kStretch, 0x2fe017f},
  };
  for (const Case& each : cases) {
    std::vector<uint8_t> rgb(static_cast<size_t>(each.width * each.height) * 3);
    scramble(rgb.data(), rgb.size());
    Pixels pixels;
    pixels.set_packed(PixelFormat::kRgb, each.width, each.height, rgb.data(), rgb.size());
    pixels.set_orientation(each.degrees);
    EXPECT_EQ(adler32(levels_of(pixels, each.new_width, each.new_height, each.fit)), each.checksum);
  }
}

TEST(Images, YuvGivesTheStandardsColourBars) {
  // The 100% bars of ITU-R BT.601 and BT.709, then codes beyond white and black.
  struct Bar {
    uint8_t bt601[3], bt709[3];
    int rgb[3];
  };
  const Bar bars[] = {{{235, 128, 128}, {235, 128, 128}, {255, 255, 255}},
                      {{210, 16, 146}, {219, 16, 138}, {255, 255, 0}},
                      {{145, 54, 34}, {173, 42, 26}, {0, 255, 0}},
                      {{81, 90, 240}, {63, 102, 240}, {255, 0, 0}},
                      {{41, 240, 110}, {32, 240, 118}, {0, 0, 255}},
                      {{255, 128, 128}, {255, 128, 128}, {255, 255, 255}},
                      {{0, 128, 128}, {0, 128, 128}, {0, 0, 0}}};
  for (const Bar& bar : bars) {
    for (const YuvEncoding encoding : {YuvEncoding::kBt601Limited, YuvEncoding::kBt709Limited}) {
      const uint8_t* yuv = encoding == YuvEncoding::kBt601Limited ? bar.bt601 : bar.bt709;
      const uint8_t light[] = {yuv[0], yuv[0], yuv[0]};
      const uint8_t colours[] = {yuv[1], yuv[2], yuv[1], yuv[2]};
      Pixels pixels;
      pixels.set_yuv420(encoding, 3, 1, {light, 3, 3}, {colours, 3, 4, 2}, {colours + 1, 3, 4, 2});
      const std::vector<uint8_t> levels = levels_of(pixels, 3, 1);
      for (size_t i = 0; i < levels.size(); ++i) EXPECT_NEAR(levels[i], bar.rgb[i % 3], 1);
    }
  }
}

TEST(Images, TouchNothingBeyondTheirMemory) {
  for (const Guarded::Flush flush : {Guarded::Flush::kStart, Guarded::Flush::kEnd}) {
    for (const int width : {1, 6, 21}) {
      const auto across = static_cast<size_t>(width);
      const size_t half = (across + 1) / 2;
      // Five rows, of which the last has no padding.
      const Guarded gray(4 * size_t{100} + across, flush);
      const Guarded rgb(4 * size_t{100} + 3 * across, flush);
      const Guarded rgba(4 * size_t{100} + 4 * across, flush);
      const Guarded colour(2 * size_t{100} + 2 * half - 1, flush);
      const YuvPlane chroma{colour.data(), colour.size(), 100, 2};
      Pixels all[4];
      all[0].set_packed(PixelFormat::kGray, width, 5, gray.data(), gray.size(), 100);
      all[1].set_packed(PixelFormat::kRgb, width, 5, rgb.data(), rgb.size(), 100);
      all[2].set_packed(PixelFormat::kRgba, width, 5, rgba.data(), rgba.size(), 100);
      all[3].set_yuv420(YuvEncoding::kBt601Full, width, 5, {gray.data(), gray.size(), 100}, chroma,
                        chroma);
      for (Pixels& pixels : all) {
        for (int turn = 0; turn < 8; ++turn) {
          ImageConverter converter(7, 3, {.fit = static_cast<ImageFit>(turn % 3)});
          const Guarded tensor(converter.bytes(), flush);
          converter.convert(pixels.set_orientation(90 * turn, turn >= 4), tensor.data(),
                            tensor.size());
          std::vector<float> values(tensor.size() / sizeof(float));
          std::memcpy(values.data(), tensor.data(), tensor.size());
          EXPECT_TRUE(tensor.intact());
          EXPECT_TRUE(std::ranges::none_of(values, [](float value) { return std::isnan(value); }));
        }
      }
    }
  }
}

TEST(Images, ARepeatedConversionAllocatesNothing) {
  if (!test::heap_is_watched()) GTEST_SKIP();
  const std::vector<uint8_t> frame(size_t{64} * 48);
  ImageConverter converter(20, 20, {.fit = ImageFit::kLetterbox, .mean = {0.5}});
  std::vector<float> tensor(size_t{3} * 20 * 20);
  Pixels pixels;
  const auto convert = [&] {
    const YuvPlane chroma{frame.data(), frame.size(), 64, 2};
    pixels.set_yuv420(YuvEncoding::kBt601Full, 64, 48, {frame.data(), frame.size(), 64}, chroma,
                      chroma);
    converter.convert(pixels.set_orientation(90), tensor);
  };
  convert();
  const int64_t before = test::heap_allocations();
  twite::set_limit(twite::Limit::kMemory, 1);  // Large memory is not on the heap.
  EXPECT_NO_THROW(convert());
  twite::set_limit(twite::Limit::kMemory, 0);
  EXPECT_EQ(test::heap_allocations(), before);
}

TEST(Images, AConverterOutlastsALackOfMemory) {
  if (!test::heap_is_watched()) GTEST_SKIP();
  std::vector<uint8_t> gray(size_t{30} * 20);
  scramble(gray.data(), gray.size());
  Pixels pixels;
  pixels.set_packed(PixelFormat::kGray, 30, 20, gray.data(), gray.size());
  const std::vector<uint8_t> expected = levels_of(pixels, 8, 8);
  for (int64_t index = 0;; ++index) {
    ImageConverter converter(8, 8, {.layout = ImageLayout::kNhwc, .dtype = DType::kUint8});
    std::vector<uint8_t> levels(expected.size());
    {
      const test::FailingAllocation failing(index);
      const twite_status status = twite_image_converter_convert(converter.handle(), pixels.handle(),
                                                                levels.data(), levels.size());
      ASSERT_EQ(status, failing.happened() ? TWITE_ERROR_OUT_OF_MEMORY : TWITE_OK);
      if (!failing.happened()) break;
    }
    converter.convert(pixels, levels);
    EXPECT_EQ(levels, expected);
  }
}

TEST(Images, PicturesThatDoNotAddUpAreRefused) {
  std::vector<uint8_t> memory(100);
  const uint8_t* data = memory.data();
  Pixels pixels;
  const auto rgb = [&](int width, int height, size_t stride) {
    return [&pixels, data, width, height, stride] {
      pixels.set_packed(PixelFormat::kRgb, width, height, data, 100, stride);
    };
  };
  expect_refused("no picture has been set", [&] { levels_of(pixels, 1, 1); });
  expect_refused("at least 1x1, but is 0x3", rgb(0, 3, 0));
  expect_refused("too large", rgb(1 << 15, 1 << 15, 0));
  expect_refused("has 100 bytes, but 6x6 with a row stride of 18", rgb(6, 6, 0));
  expect_refused("a row of 6 takes 18", rgb(6, 2, 6));
  expect_refused("negative", rgb(1, 3, SIZE_MAX / 2 + 1));
  expect_refused("is NULL", [&] { pixels.set_packed(PixelFormat::kRgb, 1, 1, nullptr, 3); });
  expect_refused("not a pixel format", [&] { pixels.set_packed(PixelFormat{5}, 1, 1, data, 9); });
  expect_refused("the V plane has 3 bytes", [&] {
    pixels.set_yuv420(YuvEncoding::kBt601Full, 3, 3, {data, 9, 3}, {data, 4, 2}, {data, 3, 2});
  });

  rgb(4, 3, 0)();
  expect_refused("multiple of 90", [&] { pixels.set_orientation(45); });
  expect_refused("leaves the picture; the picture is 4x3", [&] { pixels.set_crop(0, 0, 3, 4); });
  expect_refused("is empty", [&] { pixels.set_crop(2, 0, 2, 1); });
  ImageConverter converter(1, 1);
  expect_refused("take 12 bytes, but got 100", [&] { converter.convert(pixels, memory); });
  expect_refused("overlaps", [&] { converter.convert(pixels, &memory[35], 12); });
  EXPECT_NO_THROW(converter.convert(pixels, &memory[36], 12));
}

TEST(Images, SettingsThatCannotHoldAreRefused) {
  const auto with = [](const ImageOptions& options) {
    return [options] { const ImageConverter converter(4, 4, options); };
  };
  expect_refused("at least 1x1", [] { const ImageConverter converter(-1, 4); });
  expect_refused("floats or uint8, not int64", with({.dtype = DType::kInt64}));
  expect_refused("as they are", with({.dtype = DType::kUint8, .mean = {0.5}}));
  expect_refused("one channel", with({.channels = ImageChannels::kGray, .mean = {1, 2, 3}}));
  expect_refused("1 or 3", with({.mean = {1, 2}}));
  expect_refused("as many", with({.mean = {1, 2, 3}, .deviation = {1, 2}}));
  expect_refused("not 0", with({.deviation = {0}}));
  expect_refused("finite", with({.range = std::array{0.0, std::nan("")}}));
  expect_refused("at most 1", with({.fit = ImageFit::kCenterCrop, .crop_fraction = 2}));
  expect_refused("for a center crop", with({.crop_fraction = 0.5}));
  expect_refused("for a letterbox", with({.padding = 1}));
}

}  // namespace
}  // namespace twite

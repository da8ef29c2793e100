// Resizing along one axis.
//
// Most vision models were trained on photos that Pillow resized, and plain bilinear sampling gives
// them other pixels. So this matches Pillow: a triangle filter that widens with the reduction, with
// 22-bit weights, along one axis and then the other, and rounding to 8 bits in between.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace twite::image {

// A stretch of an axis, whose ends may pass through pixels. Pillow keeps them as floats.
struct Interval {
  float start = 0;
  float end = 0;
};

class Filter {
 public:
  // The run of old pixels that makes one new pixel. Neither of its ends ever moves back.
  struct Run {
    int first;
    int count;
    size_t weights;  // Where they start.
  };

  // Makes `new_size` pixels of the part `kept` of `old_size`. With `reversed`, both the old and the
  // new pixels are numbered from the other end. It keeps its memory from one plan to the next.
  void plan(int old_size, Interval kept, int new_size, bool reversed);

  std::span<const Run> runs() const { return runs_; }
  int longest_run() const { return longest_run_; }

  // The old pixels that are read.
  int first() const { return runs_.front().first; }
  int count() const { return runs_.back().first + runs_.back().count - first(); }

  // Resizes a row of four bytes to a pixel, which starts with pixel first().
  void across(const uint8_t* row, uint8_t* out) const;

  // Blends the rows of one run, which are `width` pixels long.
  void down(const Run& run, const uint8_t* const* rows, int width, uint8_t* out) const;

 private:
  std::vector<Run> runs_;
  std::vector<uint32_t> weights_;
  int longest_run_ = 0;
};

}  // namespace twite::image

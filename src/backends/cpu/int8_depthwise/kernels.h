// The kernels of an integer depthwise convolution.
//
// A tile of the input is first staged in the level 1 cache: centered on its zero point, padded,
// and with each channel repeated by the multiplier. There every tap lies at a fixed distance from
// its output. With few channels the phases of a stride are set apart, so that a row is one long
// vector. A kernel takes a strip of that vector, and walks down the rows with one set of weights.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/int8_vector/byte_range.h"

namespace twite::cpu {

// Places along one axis: padding, then input, then padding.
struct StagedSpan {
  size_t before = 0;
  size_t inside = 0;
  size_t after = 0;
};

// One rectangle. Up to a strip after the end of each staged row may be overwritten.
struct StagingArgs {
  const uint8_t* in;  // The first pixel inside.
  size_t in_row;
  size_t in_pixel;
  void* out;
  size_t out_row;  // These two count staged elements.
  size_t out_pixel;
  StagedSpan rows;
  StagedSpan columns;
  size_t channels;  // Of the input.
  size_t multiplier;
  int32_t zero_point;
  bool is_signed;
};

// Computes `runs` runs of `length` outputs in each of `rows` rows. A run is at least one strip
// long, and its last strip overlaps the one before. It reads as for kSpareRows more rows.
struct StripArgs {
  static constexpr size_t kSpareRows = 3;

  const void* in;
  size_t in_row;  // From one output to the next. These and the taps count staged elements.
  size_t in_run;
  const size_t* taps;  // A group for each term; for `sliding`, the window's taps in order.
  size_t terms;
  // One block for each strip of a run. After the last comes the first again.
  const std::byte* blocks;
  const std::byte* blocks_end;
  size_t block_bytes;
  void* out;
  size_t out_row;  // These two count the result's elements.
  size_t out_run;
  size_t rows;
  size_t runs;
  size_t length;
  ByteRange range;
  float gain;  // Multiplies the scales of a float result.
};

// A strip's block holds, as two vectors each, its float scales, its float offsets, and where bytes
// are staged the int32 that its sums start from. Then come the weights of each term, which is the
// product of `group` taps: `parts` times two vectors, or one where the group is 1. Of two vectors,
// the first has elements 0 to 3 of every eight, and the second has the others.
struct DepthwiseForm {
  const char* tier;
  size_t strip;
  size_t group;  // 1 or 2 for shorts, and 4 for bytes.
  size_t parts;  // 2 where a weight of nine bits is the sum of two bytes.
  void (*stage)(const StagingArgs&);
  void (*any_window)(const StripArgs&);
  void (*to_floats)(const StripArgs&);  // Only where shorts are staged.
  // For 3x3 over neighbouring rows, which are loaded once each, with strides of 1 and 2. The terms
  // are, by group:
  //   1  the nine taps
  //   2  the first two taps of each row; then with p, q and r down the last column,
  //      (p, q), (r, 0), (0, p) and (q, r), which serve two rows of outputs
  //   4  the three rows
  void (*sliding[2])(const StripArgs&);

  bool stages_bytes() const { return group == 4; }
};

// Each is defined only in a build for its architecture.
extern const DepthwiseForm kScalarDepthwise;
extern const DepthwiseForm kSse2Depthwise;
extern const DepthwiseForm kAvx2Depthwise;
extern const DepthwiseForm kAvxVnniDepthwise;
extern const DepthwiseForm kAvx512Depthwise;
extern const DepthwiseForm kAvx512VnniDepthwise;
extern const DepthwiseForm kNeonDepthwise;
extern const DepthwiseForm kDotProdDepthwise;
extern const DepthwiseForm kDotProdWideDepthwise;

}  // namespace twite::cpu

// The kernels of the integer layers, and of Quantize and Dequantize.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/int8_vector/byte_range.h"

namespace twite::cpu {

// Kernels see unsigned elements: a signed one, and its zero point, have their top bit flipped.
struct Coding {
  int32_t flip = 0;
  int32_t zero = 0;
  float scale = 1;
};

// Elementwise work. The result may be written over an operand of its own element size.
struct RunArgs {
  static constexpr size_t kOperands = 3;

  const void* in[kOperands] = {};
  void* out = nullptr;
  size_t count = 0;
  Coding a;
  Coding b;
  float offset = 0;
  ByteRange range;
  const uint8_t* table = nullptr;
};

struct RunKernel {
  void (*whole)(const RunArgs&);  // For a count that is a multiple of `width`.
  uint8_t width;
  uint8_t in_bytes[RunArgs::kOperands];  // Of an element. 0 where there is no such operand.
  uint8_t out_bytes;

  void operator()(RunArgs args) const;  // For any count.
};

// Folds a window of rows * columns taps, at least one, for each of `pixels` outputs. A short last
// vector reads on towards `in_end`, and writes on towards `out_end`.
struct WindowArgs {
  static constexpr int64_t kMostTaps = 1 << 23;  // Their sum fits an int32.

  const uint8_t* in;
  const uint8_t* in_end;
  size_t rows;
  size_t row_step;
  size_t columns;
  size_t column_step;
  size_t pixels;
  size_t pixel_step;
  size_t channels;
  uint8_t* out;
  const uint8_t* out_end;
  Coding coding;
  float offset;
  ByteRange range;
};

// Each pixel of `out` is a weighted sum of two of `in`. Both have a vector's room after their end.
struct BlendArgs {
  struct Taps {
    size_t index[2];
    float weight[2];
  };

  const float* in;
  const Taps* taps;
  size_t pixels;
  size_t channels;
  float* out;
};

// Below, a and b are the operands less their zero points. Steps are rounded, and go through
// `range`.
struct Int8LayerKernels {
  static constexpr int64_t kMostWidth = 64;

  const char* tier;

  RunKernel look_up;
  RunKernel flip;      // The bits of a.flip.
  RunKernel add;       // a * a.scale + b * b.scale + offset
  RunKernel multiply;  // a * b * b.scale + offset
  RunKernel prelu;     // a * (a < 0 ? b * b.scale : a.scale) + offset
  RunKernel blend;     // As `add`, of floats.
  void (*blend_pixels)(const BlendArgs&);
  // For rows of `count`, at least kMostWidth, whose results lie `pitch` apart and not in the input.
  void (*look_up_rows)(const RunArgs&, size_t rows, size_t pitch);

  void (*max_window)(
      const WindowArgs&);  // Compares after the flip, and writes the bytes themselves.
  void (*sum_window)(const WindowArgs&);  // sum * scale + offset

  // As the operators define them. The first index is 1 for 16 bits. With a second of 1, operands 1
  // and 2 are a scale and a zero point for each element, and otherwise `a` has them.
  RunKernel quantize[2][2];
  RunKernel dequantize[2][2];
};

// Each is defined only in a build for its architecture.
extern const Int8LayerKernels kScalarInt8Layers;
extern const Int8LayerKernels kSse2Int8Layers;
extern const Int8LayerKernels kAvx2Int8Layers;
extern const Int8LayerKernels kAvx512Int8Layers;
extern const Int8LayerKernels kNeonInt8Layers;

}  // namespace twite::cpu

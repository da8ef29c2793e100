// The kernels that multiply floats by a matrix of 4-bit or 8-bit weights, and how it is packed.
// They keep the rules of backends/cpu/kernels/kernels.h.
//
// The columns are cut into panels, each as wide as the tier's float tile. The depth is cut into
// segments, within which a column has one scale and one zero point. A panel is its segments in a
// row, and a segment is vectors of 32-bit words, with a lane for each column:
//
//   scales       a vector for each of the panel's
//   zero points  one vector, whose byte v is for the panel's vector v; left out if all are equal
//   steps        each has the next eight weights of every column, padded with zeros. Byte b of a
//                word has weight b in its low half and weight 4 + b in its high half. With 8 bits,
//                the panel's vectors for the first four are followed by those for the others.
//
// Weights and zero points are unsigned: signed ones are moved up by half their range.
#pragma once

#include "backends/cpu/kernels/kernels.h"

namespace twite::cpu {

inline constexpr int kNarrowStep = 8;
// Longer blocks are cut up, and repeat their scale. This bounds the integer sums.
inline constexpr int kLongestSegment = 256;

struct NarrowSegments {
  const size_t* starts;  // Along the depth, and one more for the end.
  size_t count;
  size_t steps;  // In each of them.
  bool has_zeros;
  int zero;  // Of all columns, unless they have their own.
};

// A row of x, prepared. Only the kernels know the form of its values.
struct NarrowRow {
  struct Segment {
    float unit;  // What a value of 1 stands for.
    float sum;   // Of the values.
  };
  Segment* segments;
  float* values;  // Room for kNarrowStep floats in each step.
};

struct NarrowRowKernel {
  void (*prepare)(const NarrowSegments& segments, const float* x, const NarrowRow& row);
  // Gives the first `columns` of one panel.
  void (*multiply)(const NarrowSegments& segments, const NarrowRow& row, const uint32_t* panel,
                   size_t columns, const Finish& finish);
  int most_rows;  // With more, it is faster to unpack each panel once.
};

// Writes the real values of a panel's first `vectors`, as the dot kernels read them. `words` is the
// first of `segments`. What pads the last of them is written too.
using NarrowUnpackKernel = void (*)(const NarrowSegments& segments, const uint32_t* words,
                                    size_t vectors, float* to);

// Each pair is for 4 bits and for 8.
struct NarrowKernels {
  int vectors;  // In a panel.
  NarrowUnpackKernel unpack[2];
  NarrowRowKernel row[2];
};

// Each is defined only in a build for its architecture.
extern const NarrowKernels kScalarNarrowKernels;
extern const NarrowKernels kSse2NarrowKernels;
extern const NarrowKernels kAvx2NarrowKernels;
extern const NarrowKernels kAvx512NarrowKernels;
extern const NarrowKernels kNeonNarrowKernels;
// The tiers with products of bytes replace only their base tier's `row`.
extern const NarrowRowKernel kAvxVnniNarrowRows[2];
extern const NarrowRowKernel kAvx512VnniNarrowRows[2];
extern const NarrowRowKernel kDotProdNarrowRows[2];

}  // namespace twite::cpu

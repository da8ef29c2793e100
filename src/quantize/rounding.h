// Rounding weights to integers.
#pragma once

#include <optional>
#include <span>

#include "base/cancel.h"
#include "base/tensor.h"

namespace twite::quantize {

struct Rounding {
  // int8, or uint8 around a zero point of 128, both symmetric; or uint4, which is not.
  DType dtype = DType::kI8;
  int64_t block = 0;                     // 0 for a whole row.
  int limit = 127;                       // For 8 bits: the most steps from the zero point.
  std::span<const double> least_scales;  // For 8 bits: none, or one for each row.
};

// Each integer has a byte of its own, also where 4 bits hold it.
struct RoundedRows {
  Tensor integers;
  Tensor scales;  // These two are [rows, blocks].
  Tensor zero_points;
};

// `weights` holds float32 [rows, depth], whatever its shape. Fails for one that is not finite.
RoundedRows round_rows(const Tensor& weights, int64_t rows, const Rounding& rounding,
                       const Cancellation& cancellation);

// weights = standard * deviations + means, with one of those two for each column.
struct Columns {
  Tensor standard;
  Tensor means;
  Tensor deviations;
};

// For `weights` as above. Absent unless some column varies far less than the rest, so that rounding
// by rows would drown it.
std::optional<Columns> standardize_columns(const Tensor& weights, int64_t rows);

// Takes the elements for [first, second, rest], and gives them as [second, first, rest].
Tensor swap_axes(const Tensor& tensor, int64_t first, int64_t second);

// From a byte for each element, to uint4.
Tensor pack_nibbles(const Tensor& bytes);

// From [rows, width] to [rows, width / 2]: a row's first half in the low 4 bits, and its second in
// the high ones.
Tensor pack_halves(const Tensor& bytes);

}  // namespace twite::quantize

#include "runtime/real_values.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/function_ref.h"

namespace twite {
namespace {

using VisitRun = FunctionRef<void(int64_t first, int64_t count, float scale, int32_t zero_point)>;

// Visits each run of neighbours that share a scale.
void for_each_run(const Dims& shape, const QuantizationView& how, VisitRun visit) {
  const int64_t total = element_count(shape);
  const int64_t entries = std::ssize(how.scales);
  if (entries == 1) return visit(0, total, how.scales[0], how.zero_points[0]);
  if (how.axis >= shape.size() || shape[how.axis] != entries) {
    fail(Code::kInvalidInput, "it has ", entries, " scales along axis ", how.axis,
         ", but its shape is ", shape);
  }
  const int64_t length = element_count(shape, how.axis + 1, shape.size());
  for (int64_t run = 0; run * length < total; ++run) {
    const auto entry = static_cast<size_t>(run % entries);
    visit(run * length, length, how.scales[entry], how.zero_points[entry]);
  }
}

// A constant count lets the compiler use vector code, which a frame loop needs.
constexpr int64_t kBlockSize = 64;

// These give whether all were numbers.
bool quantize_byte_block(const float* __restrict reals, float scale, int32_t zero_point,
                         int32_t lowest, uint8_t* __restrict bytes) {
  // Adding this leaves no fraction, and so rounds to the nearest even without a call.
  constexpr float kRounder = 1.5F * (1 << 23);
  const auto least = static_cast<float>(int64_t{lowest} - zero_point);
  const float most = least + 255;
  int32_t nans = 0;
  for (int64_t i = 0; i < kBlockSize; ++i) {
    float steps = (reals[i] / scale + kRounder) - kRounder;
    nans |= std::isnan(steps) ? 1 : 0;
    steps = steps > least ? steps : least;
    steps = steps < most ? steps : most;
    bytes[i] = static_cast<uint8_t>(static_cast<int32_t>(steps) + zero_point);
  }
  return nans == 0;
}

bool quantize_block(const float* reals, int64_t count, float scale, int32_t zero_point,
                    const TensorView& integers, int64_t first) {
  if (count == kBlockSize && dtype_bits(integers.dtype) == 8) {
    return quantize_byte_block(reals, scale, zero_point,
                               integers.dtype == DType::kI8 ? INT8_MIN : 0,
                               static_cast<uint8_t*>(integers.data) + first);
  }
  const double span = std::ldexp(1, dtype_bits(integers.dtype));
  const double least = is_signed(integers.dtype) ? -span / 2 : 0;
  for (int64_t i = 0; i < count; ++i) {
    if (std::isnan(reals[i])) return false;
    const double integer = double{std::nearbyint(reals[i] / scale)} + zero_point;
    store_float(integers.dtype, integers.data, first + i,
                std::clamp(integer, least, least + span - 1));
  }
  return true;
}

}  // namespace

void quantize_tensor(const TensorView& reals, const Quantization& how, const TensorView& integers) {
  const int64_t item = dtype_bits(reals.dtype) / 8;
  const auto quantize = [&](int64_t first, int64_t count, float scale, int32_t zero_point) {
    std::array<float, kBlockSize> block;  // NOLINT(*-member-init): it is written before it is read.
    for (const int64_t end = first + count; first < end; first += kBlockSize) {
      const int64_t size = std::min<int64_t>(end - first, kBlockSize);
      const void* from = static_cast<const std::byte*>(reals.data) + first * item;
      if (reals.dtype != DType::kF32) {
        convert(reals.dtype, from, DType::kF32, block.data(), size);
        from = block.data();
      }
      if (!quantize_block(static_cast<const float*>(from), size, scale, zero_point, integers,
                          first)) {
        fail(Code::kInvalidInput, "it holds a NaN, for which ", integers.dtype, " has no value");
      }
    }
  };
  for_each_run(reals.shape, {how.scales, how.zero_points, how.axis}, quantize);
}

void read_real_values(const TensorView& tensor, const QuantizationView& how, float* reals) {
  convert(tensor.dtype, tensor.data, DType::kF32, reals, element_count(tensor.shape));
  if (how.scales.empty()) return;
  for_each_run(tensor.shape, how, [&](int64_t first, int64_t count, float scale, int32_t zero) {
    for (int64_t i = first; i < first + count; ++i) {
      reals[i] = (reals[i] - static_cast<float>(zero)) * scale;
    }
  });
}

}  // namespace twite

#include "runtime/real_values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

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

// These give whether all were numbers. The first is for a frame loop, and compiles to vector code.
template <class Byte>
bool quantize_to_bytes(const float* reals, int64_t count, float scale, int32_t zero_point,
                       Byte* bytes) {
  // Adding this leaves no fraction, and so rounds to the nearest even without a call.
  constexpr float kRounder = 1.5F * (1 << 23);
  const auto least = static_cast<float>(int64_t{std::numeric_limits<Byte>::min()} - zero_point);
  const auto most = static_cast<float>(int64_t{std::numeric_limits<Byte>::max()} - zero_point);
  int32_t nans = 0;
  for (int64_t i = 0; i < count; ++i) {
    float steps = (reals[i] / scale + kRounder) - kRounder;
    nans |= std::isnan(steps) ? 1 : 0;
    steps = steps > least ? steps : least;
    steps = steps < most ? steps : most;
    bytes[i] = static_cast<Byte>(static_cast<int32_t>(steps) + zero_point);
  }
  return nans == 0;
}

bool quantize_run(const float* reals, int64_t count, float scale, int32_t zero_point,
                  const TensorView& integers, int64_t first) {
  if (integers.dtype == DType::kI8) {
    return quantize_to_bytes(reals, count, scale, zero_point,
                             static_cast<int8_t*>(integers.data) + first);
  }
  if (integers.dtype == DType::kU8) {
    return quantize_to_bytes(reals, count, scale, zero_point,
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
  const auto quantize = [&](int64_t first, int64_t count, float scale, int32_t zero_point) {
    std::array<float, 512> block;  // NOLINT(*-member-init): it is written before it is read.
    for (const int64_t end = first + count; first < end; first += std::ssize(block)) {
      const int64_t size = std::min<int64_t>(end - first, std::ssize(block));
      const void* from = static_cast<const std::byte*>(reals.data) + byte_size(reals.dtype, first);
      if (reals.dtype != DType::kF32) {
        convert(reals.dtype, from, DType::kF32, block.data(), size);
        from = block.data();
      }
      if (!quantize_run(static_cast<const float*>(from), size, scale, zero_point, integers,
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

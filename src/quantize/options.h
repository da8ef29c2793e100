// How a model is to be quantized. c/quantizer.h explains the fields.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace twite::quantize {

// The values are those of twite_quantizer_mode and twite_range_method.
enum class Mode : uint8_t { kDynamic, kStatic, kInt4, kInt8Weights };
enum class RangeMethod : uint8_t { kMse, kMinMax };
inline constexpr std::array kModeNames = {"dynamic", "static", "int4", "int8_weights"};
inline constexpr std::array kRangeMethodNames = {"mse", "minmax"};

struct Options {
  // The sizes for which ONNX Runtime has kernels are the powers of two between these.
  static constexpr int64_t kLeastBlock = 16;
  static constexpr int64_t kLargestBlock = 256;

  Mode mode = Mode::kDynamic;
  std::optional<int64_t> block_size;
  std::optional<RangeMethod> ranges;
  bool reduce_range = false;
  std::vector<std::string> excluded;

  bool only_weights() const { return mode == Mode::kInt4 || mode == Mode::kInt8Weights; }
  int64_t block() const { return block_size.value_or(mode == Mode::kInt4 ? 32 : 128); }
};

// Fails with kInvalidArgument for an option that the mode has no use for.
void check(const Options& options);

}  // namespace twite::quantize

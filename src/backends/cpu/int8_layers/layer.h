// What the integer layers share. Each runs from bytes on a grid to bytes on a grid.
#pragma once

#include <array>
#include <functional>

#include "backends/cpu/int8_layers/kernels.h"
#include "backends/cpu/quantized.h"
#include "backends/cpu/work.h"

namespace twite::cpu {

// With scales further apart, steps might not fit an int32.
inline constexpr double kMostScaleRatio = 0x1p14;

const Int8LayerKernels& int8_layer_kernels(Isa isa);

// For integers of 8 or 16 bits.
Coding coding_of(const Grid& grid);

// A layer's result: its grid, and the integers that its activation leaves.
struct ByteResult {
  ByteResult(const Grid& result, const Unary& activation)
      : grid(result), integers(range_of(result, activation)) {}

  ByteRange range() const { return ByteRange::between(integers.low, integers.high); }
  // The steps from the range's least integer to a real zero.
  float offset() const { return static_cast<float>(grid.zero_point - integers.low); }
  // The byte that is nearest to so many steps from a real zero.
  uint8_t at(double steps) const;

  Grid grid;
  IntegerRange integers;
};

// A function of one byte.
class ByteMap {
 public:
  using Table = std::array<uint8_t, 256>;

  ByteMap(const Int8LayerKernels& kernels, const Table& table);
  // From one grid to another.
  ByteMap(const Int8LayerKernels& kernels, const Grid& input, const ByteResult& result);

  // `y` may be `x`.
  void apply(const uint8_t* x, uint8_t* y, int64_t count) const;
  // As Int8LayerKernels::look_up_rows.
  void apply_to_rows(const uint8_t* x, uint8_t* y, int64_t rows, int64_t columns,
                     int64_t pitch) const;

 private:
  const Int8LayerKernels& kernels_;
  Table table_;
  bool only_flips_ = true;  // Whether each entry is its index with the bits of the first flipped.
};

// A layer of one operand.
struct ByteLayer {
  const Int8LayerKernels& kernels;
  Grid input;
  ByteResult result;
};

// As make_kernel, for a kernel that has taken in all its operands from `first_held` on.
KernelPtr make_int8_kernel(std::string name, DType arithmetic, size_t first_held,
                           std::function<std::unique_ptr<Step>(const BindContext&)> bind,
                           bool spreads_rows);

template <class StepType, class State>
KernelPtr make_int8_kernel(std::string name, DType arithmetic, size_t first_held, State state,
                           bool spreads_rows = false) {
  return make_int8_kernel(
      std::move(name), arithmetic, first_held,
      [held = std::move(state)](const BindContext& context) {
        return std::unique_ptr<Step>(std::make_unique<StepType>(held, context));
      },
      spreads_rows);
}

// Map, Binary and Chain.
KernelPtr compile_int8_elementwise(const QuantizedNode& node, const Request& request);

bool takes_bytes(const op::Pool& op);
bool takes_bytes(const op::Reduce& op);
bool takes_bytes(const op::Resize& op);
KernelPtr compile_layer(const op::Pool& op, const ByteLayer& layer);
KernelPtr compile_layer(const op::Reduce& op, const ByteLayer& layer);
KernelPtr compile_layer(const op::Resize& op, const ByteLayer& layer);
KernelPtr compile_layer(const op::Softmax& op, const ByteLayer& layer);

}  // namespace twite::cpu

// A blob as plain data. All its references are checked, and its weights are still in their source.
#pragma once

#include <array>
#include <optional>

#include "formats/flatbuffer.h"
#include "formats/lowering/expect.h"
#include "formats/xnnpack/xnnpack.h"

namespace twite::xnnpack {

using flatbuffer::Table;
using lowering::expect;

// A place in Subgraph::tensors.
using Slot = uint32_t;
inline constexpr Slot kNoSlot = UINT32_MAX;

struct TensorInfo {
  DType dtype = DType::kUnknown;
  Dims shape;  // For a tensor that is computed, only its rank counts.
  ConstantPtr constant;
  std::string name;  // Of a weight.

  // For integers that stand for real numbers. It has one element, or the tensor's rank.
  ConstantPtr scale;
  int32_t zero_point = 0;
  int64_t block = 1;  // How many in a row, along the last axis, share a scale.
  // If above 0, it is rounded to int8 in each run, on one grid for this many last axes. It is held
  // as the floats that this leaves.
  int dynamic_axes = 0;

  bool is_quantized() const { return scale != nullptr || dynamic_axes > 0; }
};

struct Operator;

struct NodeInfo {
  const Operator* row = nullptr;
  OriginPtr origin;
  std::vector<Slot> inputs;  // Without a bias that is left out.
  std::vector<Slot> outputs;
  std::array<uint32_t, 15> fields{};  // Those before the first input, by their numbers.
  std::array<Dims, 2> lists;          // Those of them that are lists, in order.
  uint32_t flags = 0;
  Unary clamp;  // Of its result.
};

struct Subgraph {
  std::vector<TensorInfo> tensors;
  std::vector<NodeInfo> nodes;
  std::vector<Slot> arguments;  // kNoSlot for an input that nothing reads.
  Contents contents;
};

// Where a blob's constants are.
struct Storage {
  Range blob;
  Range trailing;  // What follows the FlatBuffer.
  const NamedData& named_data;
  std::vector<Table> entries;
  bool is_inline = false;  // Whether the entries hold the bytes themselves, as until 2024.
};

// A list of sizes, axes or pads.
Dims list_in(const Table& table, int field);

// From an XNNTensorValue, and the XNNQuantizedTensorValue around it if there is one. What cannot be
// used joins `obstacles`.
TensorInfo parse_tensor(const Table& plain, const Table& quantized, const Storage& storage,
                        std::vector<std::string>& obstacles);

Subgraph parse_subgraph(const Range& range, const NamedData& named_data, const std::string& name,
                        const Cancellation& cancellation);

// Names the weights, and lists them in the contents.
void list_weights(Subgraph& subgraph);

}  // namespace twite::xnnpack

// A .tflite file as plain data. Every index in it has been checked, and weights stay in the source.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/cancel.h"
#include "formats/flatbuffer.h"
#include "graph/constant.h"

namespace twite::tflite {

using flatbuffer::Extent;
using flatbuffer::Table;
using Ints = std::vector<int64_t>;

// The operands of op::Quantize and op::Dequantize, with the tensor's rank.
struct Coding {
  ConstantPtr scale;
  ConstantPtr zero_point;
  int axis = 0;
  int64_t block = 1;
  // As the file lists them: one, or one for each index along the axis. None for blocks.
  std::vector<float> scales;
  Ints zero_points;
};

struct TensorInfo {
  enum class Kind : uint8_t {
    kPlain,
    kComplex,   // `dtype` is a part's. Its value has a last axis of 2, which `shape` does not list.
    kResource,  // A handle. Its value is whatever its operators agree on.
  };

  std::string name;
  Kind kind = Kind::kPlain;
  DType dtype = DType::kUnknown;
  std::string unsupported;  // Such as "element type STRING". Empty for most.
  Dims shape;               // A result's is only what the converter saw.
  Dims signature;           // The same, with -1 where a size may change.
  bool has_rank = false;    // Old files do not say so. No shape then means a scalar, or nothing.
  bool is_variable = false;
  Extent stored;
  ConstantPtr constant;  // Dense, however it is stored.
  std::optional<Coding> coding;
  bool has_zero_scale = false;  // Then it has no coding, and serves only as plain integers.
  std::string label;            // Its name in the graph, if it is a weight.
  bool is_parameter = false;
};

inline constexpr int64_t kNoTensor = -1;
// Added to a tag of the union BuiltinOptions2.
inline constexpr int kOptions2 = 256;

struct NodeInfo {
  // For several operators that stand for one.
  enum class Idiom : uint8_t {
    kNone,
    kListUpdate,     // Its inputs are now the list, the item and the index. See list_updates.h.
    kPartOfAnother,  // Nothing reads its results any more.
  };

  std::string kind;  // "CONV_2D", or a custom operator's name.
  bool is_custom = false;
  Ints inputs;  // Indices of the subgraph's tensors. An input may be kNoTensor.
  Ints outputs;
  Ints intermediates;
  int options_tag = 0;
  Table options;
  Extent custom_options;
  std::vector<size_t> callees;  // The subgraphs that its options name, in their order.
  Idiom idiom = Idiom::kNone;
};

struct Subgraph {
  std::vector<TensorInfo> tensors;
  Ints inputs;
  Ints outputs;
  std::vector<NodeInfo> nodes;

  const TensorInfo& operator[](int64_t index) const { return tensors[static_cast<size_t>(index)]; }
};

struct SignatureInfo {
  using Names = std::vector<std::pair<std::string, int64_t>>;  // With their tensors.
  std::string key;
  size_t subgraph = 0;
  Names inputs;
  Names outputs;
};

struct ModelInfo {
  SourcePtr source;
  int64_t version = 0;
  std::string description;
  std::vector<Subgraph> subgraphs;  // At least one.
  std::vector<SignatureInfo> signatures;
  std::vector<std::pair<std::string, Extent>> metadata;
};

ModelInfo parse_model(const SourcePtr& source, const Cancellation& cancellation);

std::string read_bytes(const Source& source, Extent extent);

}  // namespace twite::tflite

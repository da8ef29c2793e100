// The parts of an ONNX file that Twite uses, as plain data. The names follow onnx.proto.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "formats/data_files.h"
#include "graph/constant.h"

namespace twite::onnx {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 29;

// A TensorProto.DataType as Twite's type, or kUnknown. And its name, for messages.
DType dtype_of(int64_t element_type);
std::string element_type_name(int64_t element_type);

struct TensorProto {
  std::string name;
  int64_t element_type = 0;
  ConstantPtr constant;  // Null if Twite has no such element type.
};

struct ValueProto {
  struct Axis {
    int64_t size = -1;
    std::string name;
  };
  std::string name;
  const char* container = nullptr;  // "sequence", for a value that is no tensor.
  int64_t element_type = 0;
  std::optional<std::vector<Axis>> shape;
};

struct GraphProto;

// A single number is a list of one.
struct Attribute {
  enum class Type : uint8_t {
    kOther,
    kInt,
    kInts,
    kFloat,
    kFloats,
    kText,
    kTexts,
    kTensor,
    kGraph
  };
  std::string name;
  std::string reference;  // In a function: the call's attribute that gives the value.
  Type type = Type::kOther;
  std::vector<int64_t> ints;
  std::vector<float> floats;
  std::vector<std::string> texts;
  std::unique_ptr<TensorProto> tensor;
  std::unique_ptr<GraphProto> graph;
};

struct NodeProto {
  std::string name;
  std::string op_type;
  std::string domain;  // Empty for the standard operators.
  std::string overload;
  std::vector<std::string> inputs;  // An empty name is one that is left out.
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
};

struct GraphProto {
  std::vector<NodeProto> nodes;  // Each comes after those that it reads from.
  std::vector<TensorProto> initializers;
  std::vector<ValueProto> inputs;  // Without those that are initializers.
  std::vector<ValueProto> outputs;
  std::vector<std::string> outer_names;  // What it reads, but does not define.
  uint64_t cost = 0;  // What each walk over it counts against the limit on nodes.
};

struct FunctionProto {
  GraphProto body;
  int64_t opset = 0;
  std::vector<std::string> attribute_names;  // Those with defaults too.
  std::vector<Attribute> defaults;
};

struct ModelProto {
  int64_t ir_version = 0;
  int64_t opset = 0;  // Of the standard operators; 0 if it imports none.
  std::string producer;
  GraphProto graph;
  std::map<std::string, FunctionProto> functions;  // By qualified_name.
  std::vector<std::pair<std::string, std::string>> metadata;

  // The local function that the node calls, or null.
  const FunctionProto* function_of(const NodeProto& node) const;
};

// "Conv", or "com.microsoft:FusedConv".
std::string qualified_name(const NodeProto& node);

ModelProto parse_model(const SourcePtr& source, const DataFiles& data_files,
                       const Cancellation& cancellation);

// Establishes what GraphProto promises, once its subgraphs do. Fails on a cycle, and on a name
// that is defined twice.
void put_in_order(GraphProto& graph);

}  // namespace twite::onnx

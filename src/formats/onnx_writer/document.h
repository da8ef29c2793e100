// The ONNX model that is being written, as plain data.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "formats/onnx_writer/wire.h"
#include "graph/graph.h"

namespace twite::onnx_writer {

// A tensor of the file. It gets its final name when the file is encoded.
struct Term {
  DType dtype = DType::kUnknown;
  std::optional<Shape> shape;  // Known for each one that stands for a value of the Graph.
  ConstantPtr constant;
  std::string name;   // What a weight, an input or an output would like to be called.
  std::string label;  // The same for a result: what the model's file calls it.

  bool is_fixed = false;  // A constant that has a name, but is not meant to be trained.
  bool is_local = false;  // A constant that is among those of a Body.

  // How it was made from another, if by a Reshape or a Transpose. A second one then starts there.
  Term* reshaped = nullptr;
  Term* transposed = nullptr;
  Dims order;
  // It is a transpose only because the Graph's images are channels-last, and ONNX's are not.
  bool is_image = false;
  // The operands of the DequantizeLinear that made it, if those are bytes on one grid. A transpose
  // then moves the bytes, since runtimes look for that operator right before a product.
  std::vector<Term*> dequantized;

  size_t id = 0;
};
using Ref = Term*;  // Null for an operand that is left out.
using Refs = std::vector<Ref>;

struct Body;
using Ints = std::vector<int64_t>;

struct Attribute {
  const char* name;
  std::variant<int64_t, float, std::string_view, Ints, std::shared_ptr<Body>> value;
};
using Attributes = std::vector<Attribute>;

struct Operation {
  const char* type;
  Refs inputs;
  Refs outputs;
  Attributes attributes;
  std::string name;  // May be empty, and need not be unique.
};

struct Declared {
  Ref term = nullptr;
  Shape shape;
  std::vector<std::string> axis_names;  // For the sizes that are not constant. May be empty.
  ConstantPtr otherwise;                // For an input that a caller may leave out.
};

// The model's graph, or a subgraph.
struct Body {
  std::vector<Declared> inputs;
  std::vector<Declared> outputs;
  std::vector<Operation> operations;
  Refs constants;  // Those of a subgraph that are its own.
};

struct Document {
  // The operators that are written mean the same in each later opset that may be asked for.
  static constexpr int64_t kUsualOpset = 18;

  Ref new_term(DType dtype);
  // One for each name and contents. All belong to the model's graph, and subgraphs see them there.
  Ref constant(ConstantPtr value, const std::string& name = {});
  void require_opset(int64_t least) { opset = std::max(opset, least); }

  Body main;
  int64_t opset = kUsualOpset;
  bool dynamic_products = false;  // See GraphOptions.
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<std::string> obstacles;  // What ONNX cannot say.
  std::deque<Term> terms;
  std::map<std::pair<uint64_t, std::string>, Ref> constants;
};

int64_t element_type_of(DType dtype);  // A TensorProto.DataType.

struct Encoded {
  Message model;  // The ModelProto.
  Message data;   // The contents of its file of external data.
};

// Drops what no output needs, and names the rest. With the name of a `data_file`, all but small
// tensors go there.
Encoded encode(Document& document, const std::string& data_file = {});

}  // namespace twite::onnx_writer

// An exported program as plain data. Values go by number, and the graphs of wrappers are merged
// into the graph that calls them. Of torch.no_grad, a detach of each result remains.
#pragma once

#include <map>

#include "formats/aten/argument.h"
#include "formats/model_file.h"

namespace twite::pt2 {

// A size or a stride: a number, or an expression and what it was for the example inputs.
struct Extent {
  int64_t example = 0;
  std::string expression;
};

// What the file records about a value.
struct Record {
  enum class Kind : uint8_t { kTensor, kInt, kBool, kFloat };
  Kind kind = Kind::kTensor;
  std::string name;
  DType dtype = DType::kUnknown;
  std::vector<Extent> sizes;  // For an int, itself.
  std::vector<Extent> strides;
  Extent offset;
};

using ValueNumber = size_t;
struct Body;

// A value, a list, a graph, or else a constant.
struct Operand {
  std::string name;
  std::optional<ValueNumber> value;
  std::optional<std::vector<Operand>> items;
  std::shared_ptr<const Body> body;
  aten::Argument constant;
};

struct Step {
  std::string name;
  std::string target;  // "add.Tensor", "higher_order.cond", "_operator.mul"
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;  // Lists are flattened.
  std::string unsupported;       // About its arguments and element types.
};

struct Body {
  std::vector<Operand> inputs;
  std::vector<Step> steps;
  std::vector<Operand> outputs;
};

struct Weight {
  ValueNumber value = 0;
  std::string name;
  ConstantPtr constant;
  std::string storage;             // Weights that share memory have the same.
  std::optional<Operand> updated;  // What the graph gives as its next value, in Core ATen.
  bool is_parameter = false;
};

// One of the caller's inputs or outputs.
struct Leaf {
  std::string path;
  Operand operand;
};

struct Program {
  std::string version;
  std::string producer;
  std::vector<Record> records;
  Body body;
  std::vector<Weight> weights;
  std::vector<Leaf> inputs;
  std::vector<Leaf> outputs;
  std::map<std::string, Bounds> ranges;  // By symbol.
  std::vector<std::string> guards;       // Python conditions on the inputs' sizes.
};

Program read_program(const SourcePtr& source, const Cancellation& cancellation);

std::vector<int64_t> examples_of(const std::vector<Extent>& extents);
bool is_dense(const Record& record);  // In row-major order, whatever its offset.

}  // namespace twite::pt2

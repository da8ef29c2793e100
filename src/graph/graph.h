// The typed SSA graph that every format is imported to. It is plain data: a Builder makes one, and
// a pass makes another from it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/constant.h"
#include "graph/ops.h"
#include "graph/size.h"

namespace twite {

struct Type {
  DType dtype = DType::kUnknown;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  bool operator==(const Type&) const = default;
};

void append(std::string& out, const Type& type);  // "float32 [batch, 3]"

// An index into Graph::values.
using ValueId = int32_t;
inline constexpr ValueId kNoValue = -1;

// An input of the graph, a constant, or a node's result.
struct ValueInfo {
  Type type;
  std::string name;       // What the file calls it, or empty.
  ConstantPtr constant;   // Set for a constant.
  int32_t producer = -1;  // An index into Graph::nodes, for a result.
};

// The node in the file that something was made from.
struct Origin {
  std::string name;  // "/features/0/Conv"
  std::string kind;  // "Conv"
};
using OriginPtr = std::shared_ptr<const Origin>;

std::string describe(const OriginPtr& origin);  // node "/features/0/Conv" (Conv)

struct Node {
  Op op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  OriginPtr origin;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
};

// A relation that the graph relies on, and that could not be proved while it was built. It is
// checked as soon as its symbols are bound. If it fails for the inputs' sizes, the runtime imports
// the model again with those sizes known, which either finds another way or says what is wrong.
struct Check {
  enum class Kind : uint8_t {
    kEqual,
    kAtMost,
    kEqualOrOne,  // `left` broadcasts to `right`.
  };
  Kind kind = Kind::kEqual;
  Size left;
  Size right;
  const char* what = "";  // A literal that says what is wrong when it does not hold.
  OriginPtr origin;
  bool shows_sizes = true;  // Whether the two would tell a person anything.

  bool holds(std::span<const int64_t> symbols) const;
  // "node ...: what (4 against 3)"
  std::string explain(std::span<const int64_t> symbols) const;
};

struct Port {
  std::string name;
  ValueId value = kNoValue;
};

struct Graph {
  std::vector<ValueInfo> values;
  std::vector<Node> nodes;  // A node comes after all that it depends on, through symbols too.
  // Each size of a top-level graph's input is a constant or a lone symbol. Inputs may share one.
  std::vector<Port> inputs;
  std::vector<Port> outputs;  // Any values, inputs and constants too, and maybe one twice.
  std::vector<Check> checks;
  // By id: first the inputs' symbols, then those bound in mid-run, in that order. A region's list
  // is a beginning of its parent's.
  std::vector<Symbol> symbols;

  const ValueInfo& operator[](ValueId id) const { return values[static_cast<size_t>(id)]; }
  const Type& type(ValueId id) const { return (*this)[id].type; }
  const Node* producer(ValueId id) const {
    const int32_t index = (*this)[id].producer;
    return index < 0 ? nullptr : &nodes[static_cast<size_t>(index)];
  }
};

// For each value, how many operands and graph outputs it is.
std::vector<int> count_uses(const Graph& graph);

// Drops the nodes and values that no output needs. Inputs stay, and so do nodes that bind symbols.
void remove_dead_code(Graph& graph);

// One line for each node, for people and for tests.
std::string to_text(const Graph& graph);

}  // namespace twite

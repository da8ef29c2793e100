// Makes a graph, node by node. Each node is checked and typed as it is added, so a finished graph
// is valid, and a backend need not check shapes again. graph/make.h has the convenient forms.
//
// Arithmetic on shapes never becomes nodes: small integer tensors are tracked as vectors of Sizes,
// so that a chain of Shape, Gather, Concat and Reshape leaves only the Reshape.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "graph/graph.h"

namespace twite {

class Builder;

// A value in the graph under construction. The default one stands for an absent operand.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  Builder& builder() const;  // Fails with kInvalidModel for an absent one, as do the next five.
  Type type() const;
  DType dtype() const;
  Shape shape() const;
  int rank() const;
  Size size(int64_t axis) const;  // A negative axis counts from the end. Checked.
  ValueId id() const { return id_; }

  friend bool operator==(Value a, Value b) { return a.builder_ == b.builder_ && a.id_ == b.id_; }

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = kNoValue;
};

// Computes one node, whose sizes are all constant, from its operands. The runtime hands in the
// reference backend.
using Evaluator = std::function<std::vector<Tensor>(const Graph& graph, const Node& node,
                                                    std::span<const Tensor> operands)>;

// Thrown when an import cannot go on symbolically. The runtime imports again at the first call,
// with these facts added to the ones that it gave before.
struct MissingFacts {
  bool sizes = false;       // The sizes of all inputs.
  std::vector<int> values;  // The elements of these inputs, by their place in Graph::inputs.
};

class Builder {
 public:
  // The most elements that a tracked tensor, or an input that is asked for as a fact, can have.
  static constexpr int64_t kMaxTracked = 64;
  static constexpr int kMaxRegionDepth = 32;  // The most that the limit on nesting can be.

  explicit Builder(Evaluator evaluator = {});
  // For a region of `parent`, which must not be used until this one is finished.
  explicit Builder(Builder* parent);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  const Graph& graph() const { return graph_; }  // References into it last until the next change.
  const Evaluator& evaluator() const { return evaluator_; }
  int depth() const { return depth_; }  // How many builders enclose this one.
  Value value(ValueId id) { return {*this, id}; }

  // The nodes and checks that follow come from this node of the file.
  void set_origin(OriginPtr origin) { origin_ = std::move(origin); }
  const OriginPtr& origin() const { return origin_; }

  Size add_symbol(std::string name, Bounds bounds = {1, kMaxSymbolValue});
  Value add_input(std::string name, Type type);
  Value add_constant(ConstantPtr constant, std::string name = {});
  void add_output(std::string name, Value value);
  // Says what the file calls a node's result, for conversion and comparison. The first name stays,
  // and an absent value, an input or a constant takes none.
  static void name_result(Value value, std::string_view name);

  // Adds a node with one result, or with any number. A node that does nothing is not added. Fails
  // with kInvalidModel if the operands do not fit, with the shapes in the message. An operand from
  // an enclosing builder is captured. For If and Loop, `first_symbol` is filled in here.
  Value add(Op op, std::span<const Value> operands);
  Value add(Op op, std::initializer_list<Value> operands) {
    return add(std::move(op), std::span(operands.begin(), operands.size()));
  }
  std::vector<Value> add_many(Op op, std::span<const Value> operands);
  // The same for a node of the graph that it inherits from, on operands of the types that they have
  // there. It has one result, and no regions. That spares working out its type again.
  Value add_again(const Graph& source, const Node& node, std::span<const Value> operands);

  // Each of these does nothing if the relation can be proved, fails with kInvalidModel if it can be
  // disproved, and otherwise leaves a Check. Use them for assumptions too: see Check.
  void require_equal(const Size& left, const Size& right, const char* what);
  void require_at_most(const Size& left, const Size& right, const char* what);
  void require_unequal(const Size& left, const Size& right, const char* what);
  void require(Check check);

  // ---- What is known about a value's elements

  // Its elements as sizes, if it is a small integer or bool tensor that is constant or tracked.
  std::optional<std::vector<Size>> tracked(Value value);

  // Its elements, if they follow from constants alone. The graph is not changed.
  std::optional<Tensor> try_evaluate(Value value);

  // Its elements, for an operand that must be known now, such as a list of axes. Throws
  // MissingFacts if the inputs' sizes or small inputs would tell, and otherwise fails with
  // kUnsupported: "`what` depends on the data...".
  Tensor evaluate(Value value, const char* what);

  // Whether the value depends on data that changes with most calls, as against constants, the
  // inputs' sizes and small integer inputs. An import for each of its values would not pay.
  bool depends_on_data(Value value) const;

  // The elements of an integer tensor of constant shape, as sizes. Where they depend on data they
  // become new symbols, and a negative one fails the call; else as evaluate().
  std::vector<Size> sizes_in(Value value, const char* what);

  // The same, always as new symbols, which lie in `bounds`.
  std::vector<Size> measure(Value value, Bounds bounds = {0, kMaxSymbolValue});

  // Whether a size is bound only in mid-run, so that no fact about the inputs can tell it.
  bool depends_on_data(const Size& size) const { return size.highest_symbol() >= input_symbols_; }

  // A size that must be known now. Throws MissingFacts, or fails with kUnsupported.
  int64_t constant_size(const Size& size, const char* what) const;

  // ---- Regions

  // The value here that stands for one of an enclosing builder. A constant or a tracked value is
  // copied. Any other becomes a further input, after those added so far, and joins captured().
  Value capture(Value outer);
  const std::vector<Value>& captured() const { return captured_; }  // Values of the parent.

  // Continues from `graph`'s symbols and checks, as a pass does. A Measure, If or Loop then keeps
  // the symbols that it has.
  void inherit(const Graph& graph);
  // From now on they get new ones again.
  void stop_inheriting() { inherited_ = false; }

  // ---- Changing a graph in place, which costs nothing for the nodes that stay

  // For an empty builder. As inherit(), but it takes over the whole graph.
  void adopt(Graph graph);

  // Makes room for `count` more nodes and values. From then on references into the graph last until
  // this or rearrange() is called, and adding more than fits throws NoRoom.
  struct NoRoom {};
  void make_room(size_t count);

  // Gives a node with one result other operands, of the same types. If they let it be folded, as
  // in add(), this gives the value for that.
  Value rewire(size_t node, std::span<const Value> operands);

  // Sets the outputs, and leaves those nodes of `order` that they need, in that order. Values get
  // new ids.
  void rearrange(std::span<const int32_t> order, std::span<const Value> outputs);

  // Removes dead code, and gives the graph away. A region's new symbols pass to its parent.
  Graph finish();

 private:
  struct Knowledge;

  Builder& top();
  void spend(uint64_t nodes);
  Value add_value(ValueInfo info);
  void trace_input(size_t index);
  void trace_results(const Node& node);
  std::vector<Value> append_node(Op&& op, std::vector<ValueId> inputs, std::vector<Type> types);
  Value own(Value value);
  int claim_symbols(int first_symbol, int count, Bounds bounds);
  std::optional<Value> fold_sizes(const Op& op, std::span<const Value> operands, const Type& type);
  std::vector<Type> type_if(op::If& op, std::span<const Value> operands);
  std::vector<Type> type_loop(op::Loop& op, std::span<const Value> operands);

  Graph graph_;
  Evaluator evaluator_;
  Builder* parent_ = nullptr;
  int depth_ = 0;
  bool inherited_ = false;
  bool pinned_ = false;  // By make_room().
  uint64_t spent_ = 0;   // Of the limit on nodes. The top one counts for its regions too.
  OriginPtr origin_;
  std::vector<Knowledge> knowledge_;  // By value.
  std::unordered_multimap<uint64_t, size_t> checks_by_hash_;
  std::vector<Value> captured_;
  std::unordered_map<ValueId, ValueId> captures_;  // From the parent's value to ours.
  int input_symbols_ = 0;                          // How many symbols the inputs' sizes bind.
};

}  // namespace twite

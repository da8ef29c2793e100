// Which of a graph's inputs and outputs are the caller's, and which are a State's.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/carry.h"
#include "runtime/signature.h"

namespace twite {

// The names of an input, and of the output that is its next value.
struct StatePair {
  std::string input;
  std::string output;
};

struct StateSlot {
  enum class Kind : uint8_t {
    kCache,     // A pair that was recognised by its names.
    kDeclared,  // A pair that the caller named.
    kBuffer,
    kRandom,
  };
  Kind kind = Kind::kDeclared;
  Spec spec;
  Carry carry;
  ConstantPtr initial;  // For a buffer.
  int growing_axis = -1;

  bool is_pair() const { return kind == Kind::kCache || kind == Kind::kDeclared; }
};

// The declared pairs and the caches among the rest, in the order of the inputs. Fails with
// kInvalidArgument for a declared pair that cannot be one.
std::vector<StateSlot> find_pairs(const Description& description,
                                  std::span<const StatePair> declared);

// It needs nothing of the model, so that a State may outlive that.
struct Wiring {
  static constexpr size_t kNowhere = SIZE_MAX;
  struct Route {
    bool to_state = false;
    size_t index = 0;  // Into `slots` or `outputs`.
  };

  Wiring(const Description& description, std::vector<StateSlot> pairs);
  Wiring(const Wiring&) = delete;
  Wiring& operator=(const Wiring&) = delete;
  ~Wiring() = default;

  // Takes the axes that grow from the graph for all sizes, where that shows them.
  void find_growing_axes(const std::optional<Graph>& graph);

  // Fails with kInvalidInput if the caller passed something that the state supplies.
  void refuse_supplied(const TensorList& given) const;

  // `input "src": `, or "" for a negative index.
  std::string blame(int graph_input) const;

  std::vector<Spec> inputs;  // The caller's.
  std::vector<SharedSpec> outputs;
  std::optional<Signature> signature;  // Of `inputs`. Always there.
  std::vector<size_t> places;          // For each of `inputs`, the graph's input or kNowhere.
  std::vector<Route> routes;           // For each output of the graph.
  size_t graph_inputs = 0;

  std::vector<StateSlot> slots;  // The pairs come first.
  std::vector<Carry> carries;    // Of the pairs.
  // A merged decoder has a bool input that says whether the caches hold anything.
  size_t cache_switch = kNowhere;
  Dims cache_switch_shape;
};

}  // namespace twite

// A part of a graph after compiling: each node with its rule, and the constants on the device.
#pragma once

#include "backends/vulkan/weights.h"

namespace twite::vulkan {

// The rule of whichever folder has one, or a refusal.
Rule rule_for(const Graph& graph, const Node& node, const Traits& traits);

// Its ValueIds are indices into `values`.
struct LoweredPart {
  LoweredPart(std::shared_ptr<Tenancy> owner, const Part& part, const Patience& patience);

  struct Value {
    Type type;
    std::optional<Slot> constant;  // Set if the device has it as it is.
  };
  struct Lowered {
    Node node;
    std::string name;
    void (*record)(Recorder&) = nullptr;  // Null for a Reshape.
    std::unique_ptr<Packed> packed;
  };

  std::shared_ptr<Tenancy> tenancy;
  std::vector<Value> values;
  std::vector<Lowered> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<std::shared_ptr<const Place>> weights;  // By Slot::block.
  size_t symbols = 0;                                 // How many of them it may depend on.
};

}  // namespace twite::vulkan

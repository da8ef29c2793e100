// The nodes whose weights can be quantized, and what becomes of each.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/model_file.h"
#include "passes/passes.h"
#include "quantize/options.h"

namespace twite::quantize {

enum class Method : uint8_t {
  kExcluded,
  kWeights,  // It goes on computing in floats.
  kDynamic,
  kStatic,
};
inline constexpr std::array kMethodNames = {"excluded", "weights", "dynamic", "static"};

// A product with constant weights, or a lookup in a table of embeddings.
struct Layer {
  std::string name;
  const char* op = "";
  ConstantPtr weights;
  std::string weights_name;
  Method method = Method::kExcluded;
  DType dtype = DType::kF32;   // Of the weights as they are written.
  int64_t block = 0;           // How many weights share a scale. 0 for all those of a channel.
  bool scores_tokens = false;  // A matmul whose weights have the shape of a table.
};

class Layers {
 public:
  // Fails if the model is quantized already or has nothing to quantize, and for a pattern that
  // matches nothing.
  Layers(const Graph& graph, const Description& description, Options options,
         const PassOptions& passes);

  const Options& options() const { return options_; }
  const std::vector<Layer>& all() const { return all_; }  // In the graph's order.

  std::optional<Layer> find(const Graph& graph, const Node& node, bool in_region) const;
  bool excludes(const Node& node) const;

 private:
  bool excludes(const std::string& name) const;
  void choose_for_table(Layer& layer) const;
  void choose_for_product(Layer& layer, const Node& node, bool in_region) const;
  void check_patterns(const std::set<std::string>& names) const;

  Options options_;
  std::set<std::string> parameters_;
  std::set<std::pair<int64_t, int64_t>> matrices_;  // The outputs and the depth of each matmul.
  std::set<std::pair<int64_t, int64_t>> tables_;    // The rows and the width of each.
  std::vector<Layer> all_;
};

}  // namespace twite::quantize

// ExecuTorch's XNNPACK delegate. Its blob is a plain graph, which is translated back to ours.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/model_file.h"

namespace twite::xnnpack {

// The delegate's id in a program.
inline constexpr std::string_view kDelegateId = "XnnpackBackend";

struct Range {
  SourcePtr source;
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Finds what the program, or a data file beside it, holds under a key. It may fail, or give a
// range with no source, which becomes an obstacle.
using NamedData = std::function<Range(const std::string& key)>;

// What a blob adds to its program's Description.
struct Contents {
  // One entry for each node, with a count of 1, to be added up by name: "XNNConv2d".
  std::vector<OperatorUse> operators;
  // What stands in the way besides those, such as a missing weight or an unknown element type.
  std::vector<std::string> obstacles;
  // The blob names nothing, so these are named for their first use, as in "NAME.conv2d_0.bias".
  // They have the blob's layout.
  std::vector<NamedWeight> weights;
  uint64_t parameter_count = 0;  // Of all constants, quantized ones too.
  uint64_t parameter_bytes = 0;
  // A call's arguments are the inputs, and then the outputs.
  size_t input_count = 0;
  size_t output_count = 0;
};

struct Subgraph;

// Immutable, cheap to copy, and safe to lower from many threads.
class Blob {
 public:
  // Reads no weights, and keeps no reference to `named_data`. `name` begins the names of its nodes
  // and weights, and so differs from that of every other blob of the method. Fails with
  // kInvalidModel if the blob is damaged, and with kUnsupported only for a later format.
  Blob(const Range& range, const NamedData& named_data, const std::string& name,
       const Cancellation& cancellation);

  const Contents& contents() const;

  // Adds the nodes to `builder`, or fails with kUnsupported if anything stands in the way. Sizes
  // follow from the inputs', and the builder's origin is changed.
  //
  // The delegate sees a tensor as it lies in memory. So where a dim order is not 0, 1, 2..., pass
  // transpose(input, dim order), and transpose a result by the inverse of its dim order. The blob
  // holds a scalar as [1]: an input may have either shape, and a result is the caller's to reshape.
  // A quantized input or result is its integers. An input that is no tensor may be absent.
  std::vector<Value> lower(Builder& builder, std::span<const Value> inputs,
                           const Cancellation& cancellation) const;

 private:
  std::shared_ptr<const Subgraph> subgraph_;
};

// The kinds of node that are translated, sorted.
std::vector<std::string> operator_names();

}  // namespace twite::xnnpack

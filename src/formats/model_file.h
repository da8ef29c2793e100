// An open model file of any format: what it says about itself, and its import to a Graph.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/cancel.h"
#include "base/source.h"
#include "graph/builder.h"

namespace twite {

// An input or an output, as the file declares it.
struct Spec {
  struct Axis {
    int64_t size = -1;  // -1 if it may change.
    std::string name;   // Never empty for one that may change.
  };
  std::string name;
  DType dtype = DType::kUnknown;
  std::optional<std::vector<Axis>> shape;  // Absent when the rank is unknown.
  bool optional = false;
};

struct OperatorUse {
  std::string name;
  size_t count = 0;
  std::string unsupported;  // Why it cannot be imported. Empty if it can.
};

struct Description {
  std::string format;
  std::string format_version;
  std::string producer;
  std::vector<Spec> inputs;  // Without the weights that old files list among them.
  std::vector<Spec> outputs;
  std::vector<OperatorUse> operators;  // Sorted by name.
  std::vector<std::pair<std::string, std::string>> metadata;
  uint64_t parameter_count = 0;
  uint64_t parameter_bytes = 0;
};

// What an import may take for granted about one input.
struct InputFacts {
  std::optional<Dims> shape;
  std::optional<Tensor> value;
};

struct ImportOptions {
  std::vector<InputFacts> facts;  // One for each input, or none at all.
  Evaluator evaluator;
  Cancellation cancellation;
};

// Immutable, and safe to import from in many threads.
class ModelFile {
 public:
  ModelFile() = default;
  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;
  virtual ~ModelFile() = default;

  virtual const Description& description() const = 0;

  // A pure function of the file and the facts. The graph has the description's inputs and outputs,
  // in order; an input whose value is a fact stays, unused. Throws MissingFacts or SizeTooComplex
  // when it needs to know more. Fails with kUnsupported, listing everything unsupported at once,
  // and with kInvalidModel, naming the node.
  virtual Graph import(const ImportOptions& options) const = 0;
};

// Recognises the format by content. A file of another kind gets an error that says what it is, and
// the way out. `data_folder` is where external weights are, or empty if there is no such place.
std::unique_ptr<ModelFile> open_model_file(const SourcePtr& source, const std::string& data_folder,
                                           const Cancellation& cancellation);

// The sorted names of the operators that `format` imports. Fails for an unknown format.
const std::vector<std::string>& supported_operators(std::string_view format);

}  // namespace twite

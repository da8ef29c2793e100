// An open model file of any format: what it says about itself, and its import to a Graph.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/cancel.h"
#include "base/source.h"
#include "graph/builder.h"

namespace twite {

// An argument that was a constant when the model was exported. The first kind is Python's None.
using FixedValue = std::variant<std::monostate, bool, int64_t, double, std::string>;

// How integers stand for real numbers: real = (integer - zero point) * scale.
struct Quantization {
  std::vector<float> scales;  // One, or one for each index along `axis`. Positive and finite.
  std::vector<int32_t> zero_points;  // As many.
  int axis = 0;
};

// What an input expects of raw values, such as pixels from 0 to 255: (raw - mean) / std.
struct Normalization {
  std::vector<float> mean;  // One, or one for each channel.
  std::vector<float> std;   // As many.
};

// An input or an output, as the file declares it.
struct Spec {
  struct Axis {
    int64_t size = -1;  // -1 if it may change.
    std::string name;   // Never empty for one that may change.
    // What the export allows. The graph's symbols and checks hold it too.
    Bounds range{0, kMaxSymbolValue};
  };
  std::string name;  // A dotted path, for one that is nested.
  DType dtype = DType::kUnknown;
  std::optional<std::vector<Axis>> shape;  // Absent when the rank is unknown.
  // An input that the model does not use, or that is fixed. It may be left out, and it is not an
  // input of the graph.
  bool optional = false;
  std::optional<FixedValue> fixed;  // With it, there is no element type or shape.
  // Whether a call may give other sizes than the declared ones. The model is then imported again,
  // with them as facts.
  bool resizable = false;
  bool any_rank = false;  // With `resizable`: also another number of axes.
  std::string alias;      // A second name that finds it, or empty.
  std::optional<Quantization> quantization;
  // From the file's metadata.
  std::string description;
  std::optional<Normalization> normalization;
  std::vector<std::string> labels;
  bool labels_name_values = false;  // As a detector's classes. Otherwise they name the last axis.
};

// A file that the model file carries, such as a vocabulary.
struct AttachedFile {
  std::string name;
  SourcePtr source;
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Something that the model itself carries from call to call, and that the caller never passes.
struct OwnState {
  enum class Kind : uint8_t {
    kBuffer,  // A weight that the model changes. It starts as `initial`, and keeps its type.
    kRandom,  // The random stream: int64 [2], a seed and a count of calls. The runtime starts it.
  };
  Kind kind = Kind::kBuffer;
  std::string name;
  ConstantPtr initial;
};

// A named float tensor of the file. Every import gives it as a constant of that name, or as a
// state, and no import depends on its elements. A tensor with several names is listed once.
struct NamedWeight {
  enum class Role : uint8_t {
    kParameter,  // What the author trained.
    kStatistic,  // A running mean or variance of a batch normalization.
    kConstant,   // Any other: a mask, a table of positions.
  };
  std::string name;
  ConstantPtr constant;
  Role role = Role::kParameter;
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
  std::vector<OwnState> states;
  std::vector<NamedWeight> weights;  // In the file's order.
  // Whether a trainer puts its dropout and batch normalization in training mode unless told not to.
  bool made_for_training = false;
  std::vector<OperatorUse> operators;  // Sorted by name. Checkpoints hold the names.
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<AttachedFile> files;
  // The named ways into the file, in its order, and the one that all the above describes. They are
  // empty if it names none.
  std::vector<std::string> signatures;
  std::string signature;
  uint64_t parameter_count = 0;
  uint64_t parameter_bytes = 0;
};

// What an import may take for granted about one input.
struct InputFacts {
  std::optional<Dims> shape;
  std::optional<Tensor> value;
};

struct ImportOptions {
  std::vector<InputFacts> facts;  // One for each input of the graph, or none at all.
  Evaluator evaluator;
  Cancellation cancellation;
  // Set for an import that must serve all calls, as one that is written to a file does. It then
  // branches in the run on the value of an input. These conditions on sizes, each 0 or 1, are taken
  // to be 1, and it throws Undecided when it branches on another.
  const std::vector<Size>* assumed = nullptr;
};

struct Undecided {
  Size condition;
};

// Immutable, and safe to import from in many threads.
class ModelFile {
 public:
  ModelFile() = default;
  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;
  virtual ~ModelFile() = default;

  virtual const Description& description() const = 0;

  // The same file, seen through another of the description's signatures. Null for a format that
  // has none.
  virtual std::unique_ptr<ModelFile> with_signature(size_t /*index*/) const { return nullptr; }

  // A pure function of the file and the facts. The graph has the description's inputs that are not
  // optional, and its outputs, in order, and then one input and one output for each state. An input
  // whose value is a fact stays, unused. Throws MissingFacts or SizeTooComplex when it needs to
  // know more. Fails with kUnsupported, listing everything unsupported at once, and with
  // kInvalidModel, naming the node.
  virtual Graph import(const ImportOptions& options) const = 0;

  // Whether it is another file with trained weights, as train/snapshot.h makes.
  virtual bool is_snapshot() const { return false; }
};

// Recognises the format by content. A file of another kind gets an error that says what it is, and
// the way out. `data_folder` is where external weights are, or empty if there is no such place.
std::unique_ptr<ModelFile> open_model_file(const SourcePtr& source, const std::string& data_folder,
                                           const Cancellation& cancellation);

// The sorted names of the operators that `format` imports. Fails for an unknown format.
const std::vector<std::string>& supported_operators(std::string_view format);

}  // namespace twite

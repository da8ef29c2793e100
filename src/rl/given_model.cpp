#include "rl/given_model.h"

#include <algorithm>
#include <set>

#include "backends/reference/reference.h"
#include "base/checked.h"
#include "base/error.h"
#include "formats/onnx_writer/onnx_writer.h"
#include "train/checkpoint.h"

namespace twite::rl {
namespace {

// A file whose parameters are the named weights, and no others.
class FileWithParameters final : public ModelFile {
 public:
  FileWithParameters(std::unique_ptr<ModelFile> file, const std::vector<std::string>& names)
      : file_(std::move(file)), description_(file_->description()) {
    const std::set<std::string_view> parameters(names.begin(), names.end());
    for (NamedWeight& weight : description_.weights) {
      if (parameters.contains(weight.name)) {
        weight.role = NamedWeight::Role::kParameter;
      } else if (weight.role == NamedWeight::Role::kParameter) {
        weight.role = NamedWeight::Role::kConstant;
      }
    }
  }

  const Description& description() const override { return description_; }
  Graph import(const ImportOptions& options) const override { return file_->import(options); }

 private:
  std::unique_ptr<ModelFile> file_;
  Description description_;
};

}  // namespace

GivenModel::GivenModel(const ModelSource& model) {
  const auto append_bytes = [&](const void* data, size_t bytes) {
    const auto* first = static_cast<const uint8_t*>(data);
    onnx_.insert(onnx_.end(), first, first + bytes);
  };
  const Description& description = model.file->description();
  for (const OwnState& state : description.states) {
    if (state.kind != OwnState::Kind::kBuffer) continue;
    fail(Code::kUnsupported, "it changes its buffer ", quote(state.name), " from call to call, ",
         "but an agent's values must depend on the observation alone; export it in eval mode");
  }
  onnx_writer::write(*model.file, {.evaluator = evaluate_node}, append_bytes);

  const ModelSource written = source(1);
  std::set<std::string> kept;
  for (const NamedWeight& weight : written.file->description().weights) kept.insert(weight.name);
  for (const NamedWeight& weight : description.weights) {
    if (weight.role == NamedWeight::Role::kParameter && kept.contains(weight.name)) {
      parameters_.push_back(weight.name);
    }
  }
  if (parameters_.empty()) fail(Code::kInvalidArgument, "it has no parameters to train");
}

GivenModel::GivenModel(const safetensors::File& file) {
  const int64_t bytes = train::saved_integer(file, "model.bytes", 1);
  const Constant& saved = train::saved_tensor(file, "twite.model", DType::kU8, {bytes});
  onnx_.resize(checked_cast<size_t>(bytes));
  saved.read(0, bytes, onnx_.data());
  const int64_t count = train::saved_integer(file, "model.parameters", 1);
  for (int64_t i = 0; i < count; ++i) {
    parameters_.push_back(train::saved_text(file, str("model.parameters.", i)));
  }
}

ModelSource GivenModel::source(int threads) const {
  // A copy, since a snapshot may outlive the agent.
  auto file = open_model_file(copy_memory(onnx_.data(), onnx_.size()), "", {});
  return {"the agent's model",
          std::make_shared<FileWithParameters>(std::move(file), parameters_),
          {.threads = threads}};
}

void GivenModel::save(safetensors::Contents& contents) const {
  train::put_integer(contents, "model.bytes", std::ssize(onnx_));
  contents.tensors.push_back({"twite.model", DType::kU8, {std::ssize(onnx_)}, onnx_.data()});
  train::put_integer(contents, "model.parameters", std::ssize(parameters_));
  for (size_t i = 0; i < parameters_.size(); ++i) {
    contents.metadata[str("model.parameters.", i)] = parameters_[i];
  }
}

}  // namespace twite::rl

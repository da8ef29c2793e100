#include "rl/given_model.h"

#include <algorithm>
#include <set>

#include "backends/reference/reference.h"
#include "base/checked.h"
#include "base/error.h"
#include "formats/onnx_writer/onnx_writer.h"
#include "train/checkpoint.h"

namespace twite::rl {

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
  return {"the agent's model",
          open_model_file(copy_memory(onnx_.data(), onnx_.size()), "", {}),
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

#include "formats/tflite/state.h"

#include <set>

namespace twite::tflite {
namespace {

// LiteRT starts an int8 variable at its zero point, and any other at 0.
ConstantPtr initial_value(const TensorInfo& tensor) {
  if (tensor.constant) return tensor.constant;
  const bool shifted = tensor.dtype == DType::kI8 && tensor.coding && tensor.coding->block == 1;
  const int64_t zero =
      shifted && !tensor.coding->zero_points.empty() ? tensor.coding->zero_points[0] : 0;
  Tensor elements(tensor.dtype, tensor.shape);
  std::fill_n(elements.data(), elements.bytes(), static_cast<std::byte>(zero));
  return constant_from(std::move(elements));
}

}  // namespace

std::vector<StateInfo> find_states(const ModelInfo& model, std::span<const size_t> subgraphs) {
  std::vector<StateInfo> states;
  std::set<std::string> names;
  for (const size_t index : subgraphs) {
    for (const TensorInfo& tensor : model.subgraphs[index].tensors) {
      if (!tensor.is_variable || tensor.dtype == DType::kUnknown) continue;
      std::string name = tensor.name;
      while (!names.insert(name).second) name += str('#', states.size());
      states.push_back({{OwnState::Kind::kBuffer, name, initial_value(tensor)}, &tensor});
    }
  }
  return states;
}

}  // namespace twite::tflite

// A model whose "file" is a function that builds its graph: a test double for an importer.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "graph/make.h"
#include "runtime/model.h"

namespace twite::test {

// Each axis is a number, or a name. Axes of one name share a symbol.
Spec input_spec(std::string name, DType dtype, const std::vector<std::string>& axes);

using Values = std::vector<Value>;
using Build = std::function<Values(Builder& builder, const Values& inputs)>;
using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

void fill(TensorList& list, const NamedTensors& tensors);
Tensor copy_of(const TensorView& view);

class BuiltModel {
 public:
  // The outputs are named "y0", "y1"... `build` gets no optional input, and takes and gives the
  // states last.
  BuiltModel(std::vector<Spec> inputs, size_t outputs, Build build,
             const ModelOptions& options = {}, std::vector<OwnState> states = {});

  const Model* operator->() const { return &model_; }
  int imports() const { return imports_; }

  std::vector<Tensor> run(const NamedTensors& inputs, State* state = nullptr) const;

  // The calls of operator new and the buffers that a run takes, once it has been run twice.
  int64_t allocations_when_repeated(const NamedTensors& inputs) const;

 private:
  std::atomic<int> imports_{0};
  Model model_;
};

}  // namespace twite::test

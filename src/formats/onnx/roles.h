// Which of a file's tensors are its parameters. ONNX does not say, so their uses must.
#pragma once

#include "formats/model_file.h"
#include "formats/onnx/scope.h"

namespace twite::onnx {

struct Roles {
  std::vector<NamedWeight> weights;  // The float tensors that no lowering looks into.
  Labels labels;
};

Roles find_roles(const ModelProto& model);

}  // namespace twite::onnx

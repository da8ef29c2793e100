// Writing a loaded model as ONNX, with the choices that its user has.
#pragma once

#include "bench/seeded.h"
#include "runtime/model.h"

namespace twite::conversion {

// c/export.h explains the fields.
struct ExportOptions {
  std::vector<bench::ChosenShape> shapes;
  TensorList constants;
  bool keeps_state = true;
  bool external_data = false;
  std::shared_ptr<const CancelToken> token;
};

void export_model(const ModelSource& source, const ExportOptions& options, const std::string& path);

}  // namespace twite::conversion

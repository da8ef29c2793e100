// Writes a float model of any format as a quantized ONNX file. It serves one thread at a time.
#pragma once

#include <memory>

#include "quantize/calibration.h"

namespace twite::quantize {

class Quantizer {
 public:
  // Each `token` may be null.
  Quantizer(ModelSource source, const Options& options, const CancelToken* token);

  const std::vector<Layer>& layers() const { return layers_.all(); }

  void calibrate(const TensorList& inputs, const CancelToken* token);
  void export_onnx(const std::string& path, const CancelToken* token) const;

 private:
  ModelSource source_;
  Graph graph_;
  Layers layers_;
  std::unique_ptr<Calibration> calibration_;  // Only for the static mode.
};

}  // namespace twite::quantize

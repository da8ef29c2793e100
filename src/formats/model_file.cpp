#include "formats/model_file.h"

#include "base/error.h"
#include "base/limits.h"
#include "formats/aten/operators.h"
#include "formats/caffe2/caffe2_file.h"
#include "formats/caffe2/operators.h"
#include "formats/data_files.h"
#include "formats/onnx/onnx_file.h"
#include "formats/onnx/operators.h"
#include "formats/pt2/pt2_file.h"
#include "formats/pte/kernels.h"
#include "formats/pte/pte_file.h"
#include "formats/recognize.h"
#include "formats/tflite/operators.h"
#include "formats/tflite/tflite_file.h"

namespace twite {

std::unique_ptr<ModelFile> open_model_file(const SourcePtr& source, const std::string& data_folder,
                                           const Cancellation& cancellation) {
  return open_model_file(source, DataFiles{data_folder}, cancellation);
}

std::unique_ptr<ModelFile> open_model_file(const SourcePtr& source, const DataFiles& data_files,
                                           const Cancellation& cancellation) {
  in_context([&] { return source->description(); },
             [&] { require_within(LimitKind::kFileSize, source->size()); });
  switch (recognize(source, cancellation)) {
    case Format::kCaffe2:
      return in_context([&] { return source->description(); },
                        [&] { return caffe2::open(source, cancellation); });
    case Format::kOnnx:
      return in_context([&] { return source->description(); },
                        [&] { return onnx::open(source, data_files, cancellation); });
    case Format::kPt2:
      return in_context([&] { return source->description(); },
                        [&] { return pt2::open(source, cancellation); });
    case Format::kPte:
      return in_context([&] { return source->description(); },
                        [&] { return pte::open(source, data_files, cancellation); });
    case Format::kTflite:
      return in_context([&] { return source->description(); },
                        [&] { return tflite::open(source, cancellation); });
  }
  fail(Code::kInternal, "a format was recognized that has no reader");
}

const std::vector<std::string>& supported_operators(std::string_view format) {
  if (format == "caffe2") return caffe2::operator_names();
  if (format == "onnx") return onnx::operator_names();
  if (format == "pt2") return aten::operator_names();
  if (format == "pte") return pte::operator_names();
  if (format == "tflite") return tflite::operator_names();
  fail(Code::kInvalidArgument, "unknown format ", quote(format),
       "; the formats are: caffe2, onnx, pt2, pte, tflite");
}

}  // namespace twite

#include "quantize/quantizer.h"

#include "backends/reference/reference.h"
#include "base/error.h"
#include "base/folders.h"
#include "base/mishap.h"
#include "formats/onnx_writer/onnx_writer.h"
#include "quantize/convert.h"
#include "quantize/prepare.h"

namespace twite::quantize {
namespace {

PassOptions passes_under(const CancelToken* token) {
  return {.evaluator = evaluator_under({token}), .cancellation = {token}};
}

[[noreturn]] void refuse_for_mode(const Options& options, const char* what, const char* modes) {
  fail(Code::kInvalidArgument, what, " would do nothing in the mode ",
       quote(kModeNames[static_cast<size_t>(options.mode)]), ": it is for ", modes);
}

// It goes by what the file says of itself, since the model may have come by another path, by a
// descriptor or from memory.
bool holds_model(const std::string& path, const Description& model,
                 const Cancellation& cancellation) {
  if (!os::may_be_file(path)) return false;
  try {
    const auto file = open_model_file(open_file(path), folder_of(path), cancellation);
    const Description& found = file->description();
    return found.format == model.format && found.producer == model.producer &&
           found.parameter_count == model.parameter_count &&
           found.parameter_bytes == model.parameter_bytes &&
           std::ranges::equal(found.operators, model.operators, {}, &OperatorUse::name,
                              &OperatorUse::name);
  } catch (Failure& failure) {
    if (!is_mishap(failure)) return false;
    failure.add_context(str("cannot tell whether ", quote(path), " is the float model"));
    throw;
  }
}

}  // namespace

void check(const Options& options) {
  if (options.block_size && !options.only_weights()) {
    refuse_for_mode(options, "a block size", "int4 and int8_weights");
  }
  if (options.ranges && options.mode != Mode::kStatic) {
    refuse_for_mode(options, "a method for ranges", "static");
  }
  if (options.reduce_range && options.only_weights()) {
    refuse_for_mode(options, "a reduced range", "dynamic and static");
  }
}

Quantizer::Quantizer(ModelSource source, const Options& options, const CancelToken* token)
    : source_(std::move(source)),
      graph_(prepare(*source_.file, passes_under(token))),
      layers_(graph_, source_.file->description(), options, passes_under(token)) {
  if (options.mode == Mode::kStatic) {
    calibration_ = std::make_unique<Calibration>(source_, graph_, layers_);
  }
}

void Quantizer::calibrate(const TensorList& inputs, const CancelToken* token) {
  if (!calibration_) refuse_for_mode(layers_.options(), "calibration", "static");
  calibration_->add(inputs, token);
}

void Quantizer::export_onnx(const std::string& path, const CancelToken* token) const {
  if (holds_model(path, source_.file->description(), {token})) {
    fail(Code::kInvalidArgument, "writing ", quote(path),
         " would replace the float model; choose another name");
  }
  const Options& options = layers_.options();
  const PassOptions passes = passes_under(token);
  Statistics statistics;
  if (calibration_) {
    statistics =
        calibration_->statistics(options.ranges.value_or(RangeMethod::kMse), passes.cancellation);
  }
  const Graph graph = convert(
      graph_, layers_, calibration_ ? &calibration_->activations() : nullptr, statistics, passes);
  onnx_writer::save(graph, source_.file->description(),
                    {!options.only_weights(), passes.cancellation, true}, path);
}

}  // namespace twite::quantize

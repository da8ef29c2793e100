// twite quantize: a float model and maybe examples in, and an ONNX file and a report out.

#include "quantize/quantize.h"

#include "destination.h"
#include "failure.h"
#include "interrupts.h"
#include "quantize/summary.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

uint64_t size_of_file(const std::string& path) {
  std::error_code error;
  const uint64_t bytes = std::filesystem::file_size(to_path(path), error);
  return error ? 0 : bytes;
}

// Gives what the library has against a call's inputs, with where they came from.
template <typename Use>
std::optional<std::string> refusal_of(const Samples& samples, size_t call, Use use) {
  try {
    use(samples.inputs_of(call));
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != Status::kInvalidInput && error.code() != Status::kNotFinite) throw;
    return samples.locate(call) + ": " + error.what();
  }
}

}  // namespace

void quantize_command(const QuantizeArguments& arguments) {
  check_writable(arguments.output);
  check_apart(arguments.output, arguments.data);
  check_apart(arguments.output, arguments.model.files());
  Options options = arguments.options;
  options.lazy = true;  // What is wrong with the request shows before anything is compiled.
  const Model model = arguments.model.load(options);
  Quantizer quantizer(model, arguments.quantizer);

  // Calibration is given every input, caches too.
  const bool calibrates = arguments.quantizer.mode == QuantizerMode::kStatic;
  const CancelToken& token = interrupt_token();
  Contender before(model, !calibrates, token);
  const Samples samples(arguments, before.needed_inputs());
  const auto unfit = refusal_of(samples, 0, [&](const Tensors& inputs) { before.run(inputs); });
  if (unfit && !samples.are_made_up()) throw Failure(*unfit);
  for (size_t call = 0; calibrates && call < samples.calls(); ++call) {
    const auto calibrate = [&](const Tensors& inputs) { quantizer.calibrate(inputs); };
    if (const auto refusal = refusal_of(samples, call, calibrate)) throw Failure(*refusal);
  }

  // Until here there was nothing to clean up, so Ctrl-C simply ended the tool.
  catch_interrupts();
  quantizer.export_to(arguments.output, &token);

  // External weights are in other files than the model's own.
  Summary summary{quantizer.layers(),
                  std::max(size_of_file(arguments.model.first), model.info().parameter_bytes),
                  size_of_file(arguments.output),
                  samples.examples(),
                  std::nullopt,
                  samples.notes()};
  if (unfit) {
    summary.notes.push_back("speed and outputs were not compared, for which it needs --data; " +
                            unfit->substr(0, unfit->find('\n')));
  } else {
    try {
      options.signature.clear();  // These two were for the float model's file.
      options.data_folder.clear();
      const Model quantized = Model::load(arguments.output, options);
      Contender after(quantized, !calibrates, token);
      summary.comparison = compare(before, after, samples);
    } catch (const Error& error) {
      throw Failure("wrote " + quote(arguments.output) +
                    ", but did not compare it: " + error.what());
    }
  }
  print_summary(summary, arguments);
}

}  // namespace twite::cli

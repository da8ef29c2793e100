// Quantizing a model.

#include "native.h"

namespace twite_python {
namespace {

twite::QuantizerOptions to_quantizer_options(const nb::dict& given) {
  twite::QuantizerOptions options;
  options.mode = twite::quantizer_mode_from_name(from_name(given["mode"]));
  options.block_size = nb::cast<std::optional<int64_t>>(given["block_size"]);
  if (!given["ranges"].is_none()) {
    options.ranges = twite::range_method_from_name(from_name(given["ranges"]));
  }
  options.reduce_range = nb::cast<bool>(given["reduce_range"]);
  for (const nb::handle pattern : nb::cast<nb::tuple>(given["exclude"])) {
    options.exclude.push_back(from_name(pattern));
  }
  return options;
}

nb::tuple describe_layer(const twite::QuantizerLayer& layer) {
  return nb::make_tuple(to_name(layer.name.c_str()), layer.op, layer.method,
                        twite::name_of(layer.weight_dtype), layer.weight_count);
}

// All of it is one call of the model, so one timeout covers it, and closing the model ends it.
nb::tuple quantize(Model& source, const nb::bytes& path, const nb::dict& given,
                   const nb::iterable& calls, std::optional<double> timeout, Canceller* canceller) {
  const twite::QuantizerOptions options = to_quantizer_options(given);
  const std::string file = from_path(path);
  const auto work = [&](const twite::Model& model, const twite::CancelToken& token) {
    twite::Quantizer quantizer(model, options, &token);
    with_gil([&] {
      for (const nb::handle arrays : calls) {
        const Inputs inputs(nb::cast<nb::dict>(arrays));
        without_gil([&] { quantizer.calibrate(inputs.tensors(), &token); });
      }
    });
    quantizer.export_to(file, &token);
    return quantizer.layers();
  };
  return to_tuple(source.call({timeout, canceller}, work), describe_layer);
}

}  // namespace

void define_quantizers(nb::module_& module) {
  module.def("quantize", &quantize, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none());
}

}  // namespace twite_python

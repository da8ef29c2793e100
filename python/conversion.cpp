// Converting a model, and comparing two.

#include "native.h"

namespace twite_python {
namespace {

void export_model(Model& source, const nb::bytes& path, const nb::dict& given,
                  std::optional<double> timeout, Canceller* canceller) {
  const Inputs constants(nb::cast<nb::dict>(given["constants"]));
  twite::ExportOptions options{to_shapes(given["shapes"]), &constants.tensors(),
                               nb::cast<bool>(given["keep_state"]),
                               nb::cast<bool>(given["external_data"])};
  const std::string file = from_path(path);
  source.call({timeout, canceller}, [&](const twite::Model& model, twite::CancelToken& token) {
    options.cancel_token = &token;
    model.export_to(file, options);
  });
}

// In the field order of DiffTensor in _diff.py.
nb::tuple describe_compared(const twite::DiffTensor& tensor) {
  return nb::make_tuple(to_name(tensor.name.c_str()), to_name(tensor.second_name.c_str()),
                        to_text(tensor.op), tensor.first_type, tensor.second_type, tensor.is_output,
                        tensor.agrees, tensor.comparable, tensor.transposed, tensor.max_error,
                        tensor.rms_error, tensor.allowed_error, tensor.magnitude, tensor.step,
                        tensor.element_count, tensor.differing_count, tensor.worst_index,
                        tensor.first_value, tensor.second_value);
}

// It is a call of both models, so closing either ends it.
nb::tuple diff(Model& first, Model& second, const nb::dict& arrays, const nb::dict& given,
               std::optional<double> timeout, Canceller* canceller) {
  const Inputs inputs(arrays);
  twite::DiffOptions options{to_shapes(given["shapes"]), nb::cast<uint64_t>(given["seed"]),
                             nb::cast<std::optional<double>>(given["tolerance"]),
                             nb::cast<bool>(given["outputs_only"])};
  twite::Diff found;
  first.call({timeout, canceller}, [&](const twite::Model& ours, twite::CancelToken& token) {
    options.cancel_token = &token;
    with_gil([&] {
      found = second.call_under(token, [&](const twite::Model& theirs) {
        return twite::diff(ours, theirs, inputs.tensors(), options);
      });
    });
  });
  return nb::make_tuple(to_tuple(found.tensors, describe_compared),
                        to_tuple(found.inputs, describe_seeded), found.first_backend,
                        found.second_backend, to_tuple(found.notes, to_text));
}

}  // namespace

void define_conversion(nb::module_& module) {
  module.def("export", &export_model, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none());
  module.def("diff", &diff, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none());
}

}  // namespace twite_python

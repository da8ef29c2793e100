#include "capi/seeded_inputs.h"
#include "capi/settings.h"
#include "convert/conversion.h"

using namespace twite;
using namespace twite::capi;

struct twite_export_options : conversion::ExportOptions {};

twite_status twite_export_options_create(twite_export_options** options) {
  return create(options, "options");
}

void twite_export_options_destroy(twite_export_options* options) { delete options; }

twite_status twite_export_options_set_shape(twite_export_options* options, const char* name,
                                            const int64_t* shape, size_t rank) {
  return guard([&] { need(options, "options").shapes.push_back(chosen_shape(name, shape, rank)); });
}

twite_status twite_export_options_set_constants(twite_export_options* options,
                                                const twite_tensors* inputs) {
  return guard([&] {
    TensorList copies;
    for (const TensorList::Entry& entry : need(inputs, "inputs").list.entries()) {
      if (entry.value) {
        fail(Code::kInvalidArgument, "the constant ", quote(entry.name), " is not a tensor");
      }
      copies.set(entry.name, entry.tensor);
    }
    need(options, "options").constants = std::move(copies);
  });
}

twite_status twite_export_options_set_keep_state(twite_export_options* options, int32_t keep) {
  return guard([&] { need(options, "options").keeps_state = keep != 0; });
}

twite_status twite_export_options_set_external_data(twite_export_options* options,
                                                    int32_t external) {
  return guard([&] { need(options, "options").external_data = external != 0; });
}

twite_status twite_export_options_set_cancel_token(twite_export_options* options,
                                                   const twite_cancel_token* token) {
  return set_token(options, token);
}

twite_status twite_model_export_with_options(const twite_model* model, const char* path,
                                             const twite_export_options* options) {
  return guard([&] {
    const auto open = need(model, "model").keep_open();
    const ModelSource& source = model->model.source();
    const twite_export_options usual;
    conversion::export_model(source, options == nullptr ? usual : *options,
                             std::string(need_text(path, "path")));
  });
}

twite_status twite_model_export(const twite_model* model, const char* path) {
  return twite_model_export_with_options(model, path, nullptr);
}

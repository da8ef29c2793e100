#include "convert/diff.h"

#include <cmath>

#include "capi/seeded_inputs.h"
#include "capi/settings.h"

using namespace twite;
using namespace twite::capi;

struct twite_diff_options : conversion::DiffOptions {};

struct twite_diff {
  explicit twite_diff(conversion::Diff result)
      : found(std::move(result)),
        tensors(found.tensors.size()),
        tensor_pointers(tensors.size()),
        inputs(found.inputs.size()),
        input_pointers(inputs.size()),
        notes(found.notes.size()),
        info{tensors.size(),
             tensor_pointers.data(),
             nullptr,
             inputs.size(),
             input_pointers.data(),
             found.backends[0].c_str(),
             found.backends[1].c_str(),
             notes.size(),
             notes.data()} {
    for (size_t i = 0; i < tensors.size(); ++i) {
      const conversion::ComparedTensor& each = found.tensors[i];
      const conversion::Distance& apart = each.distance;
      tensors[i] = {each.name.c_str(),
                    each.second_name.c_str(),
                    each.op.c_str(),
                    each.first_type.c_str(),
                    each.second_type.c_str(),
                    each.is_output,
                    each.agrees(),
                    each.comparable,
                    apart.transposed,
                    apart.max_error,
                    apart.rms_error,
                    apart.allowed_error,
                    apart.magnitude,
                    apart.step,
                    apart.count,
                    apart.differing,
                    each.worst_place.c_str(),
                    apart.first_value,
                    apart.second_value};
      tensor_pointers[i] = &tensors[i];
      if (info.first_difference == nullptr && !each.agrees()) info.first_difference = &tensors[i];
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = input_to_c(found.inputs[i]);
      input_pointers[i] = &inputs[i];
    }
    for (size_t i = 0; i < notes.size(); ++i) notes[i] = found.notes[i].c_str();
  }

  conversion::Diff found;
  std::vector<twite_diff_tensor> tensors;
  std::vector<const twite_diff_tensor*> tensor_pointers;
  std::vector<twite_benchmark_input> inputs;
  std::vector<const twite_benchmark_input*> input_pointers;
  std::vector<const char*> notes;
  twite_diff_info info;
};

twite_status twite_diff_options_create(twite_diff_options** options) {
  return create(options, "options");
}

void twite_diff_options_destroy(twite_diff_options* options) { delete options; }

twite_status twite_diff_options_set_shape(twite_diff_options* options, const char* name,
                                          const int64_t* shape, size_t rank) {
  return guard([&] { need(options, "options").shapes.push_back(chosen_shape(name, shape, rank)); });
}

twite_status twite_diff_options_set_seed(twite_diff_options* options, uint64_t seed) {
  return guard([&] { need(options, "options").seed = seed; });
}

twite_status twite_diff_options_set_tolerance(twite_diff_options* options, double share) {
  return guard([&] {
    if (!std::isfinite(share) || share < 0) {
      fail(Code::kInvalidArgument, "the tolerance must be finite, and 0 or more, but got ", share);
    }
    need(options, "options").tolerance = share;
  });
}

twite_status twite_diff_options_set_outputs_only(twite_diff_options* options, int32_t only) {
  return guard([&] { need(options, "options").outputs_only = only != 0; });
}

twite_status twite_diff_options_set_cancel_token(twite_diff_options* options,
                                                 const twite_cancel_token* token) {
  return set_token(options, token);
}

twite_status twite_diff_create(const twite_model* first, const twite_model* second,
                               const twite_tensors* inputs, const twite_diff_options* options,
                               twite_diff** diff) {
  return guard([&] {
    result(diff, "diff");
    const auto first_open = need(first, "first").keep_open();
    const auto second_open = need(second, "second").keep_open();
    const ModelSource& ours = first->model.source();
    const ModelSource& theirs = second->model.source();
    const TensorList none;
    const twite_diff_options usual;
    *diff = std::make_unique<twite_diff>(
                conversion::diff_models(ours, theirs, inputs == nullptr ? none : inputs->list,
                                        options == nullptr ? usual : *options))
                .release();
  });
}

void twite_diff_destroy(twite_diff* diff) { delete diff; }

twite_status twite_diff_get_info(const twite_diff* diff, const twite_diff_info** info) {
  return guard([&] {
    result(info, "info");
    *info = &need(diff, "diff").info;
  });
}

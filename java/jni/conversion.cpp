// ExportOptions and Diff.
#include <span>

#include "message.h"
#include "settings.h"

using namespace twite::jni;

namespace {

constexpr Setter<twite_export_options> kExportSetters[] = {
    {"shape", calls<twite_export_options_set_shape>},
    {"keep state", calls<twite_export_options_set_keep_state>},
    {"external data", calls<twite_export_options_set_external_data>},
};

constexpr Setter<twite_diff_options> kDiffSetters[] = {
    {"shape", calls<twite_diff_options_set_shape>},
    {"seed", calls<twite_diff_options_set_seed>},
    {"tolerance", calls<twite_diff_options_set_tolerance>},
    {"outputs only", calls<twite_diff_options_set_outputs_only>},
};

}  // namespace

TWITE_JNI(void, ExportOptions, write)
(JNIEnv* env, jclass, jlong model, jstring path, jobjectArray settings, jlong constants,
 jlong token) {
  guard(env, [&] {
    const auto options = own(twite_export_options_create, twite_export_options_destroy);
    apply_settings(env, settings, kExportSetters, options.get());
    check(twite_export_options_set_constants(options.get(), from(constants)));
    check(twite_export_options_set_cancel_token(options.get(), from(token)));
    check(twite_model_export_with_options(from(model), utf8(env, path).c_str(), options.get()));
  });
}

TWITE_JNI(jbyteArray, DiffBuilder, compare)
(JNIEnv* env, jclass, jlong first, jlong second, jlong inputs, jobjectArray settings, jlong token) {
  return guard(env, [&] {
    const auto options = own(twite_diff_options_create, twite_diff_options_destroy);
    apply_settings(env, settings, kDiffSetters, options.get());
    check(twite_diff_options_set_cancel_token(options.get(), from(token)));
    twite_diff* made = nullptr;
    check(twite_diff_create(from(first), from(second), from(inputs), options.get(), &made));
    const Owned<twite_diff> diff(made, twite_diff_destroy);
    const twite_diff_info* info = nullptr;
    check(twite_diff_get_info(made, &info));
    Message message;
    message.add(info->tensor_count);
    for (const twite_diff_tensor* each : std::span(info->tensors, info->tensor_count)) {
      for (const char* text : {each->name, each->second_name, each->op, each->first_type,
                               each->second_type, each->worst_index}) {
        message.add(text);
      }
      for (const int32_t flag :
           {each->is_output, each->agrees, each->comparable, each->transposed}) {
        message.add(flag);
      }
      for (const double figure :
           {each->max_error, each->rms_error, each->allowed_error, each->magnitude, each->step,
            each->first_value, each->second_value}) {
        message.add(figure);
      }
      message.add(each->element_count).add(each->differing_count);
    }
    message.add(info->inputs, info->input_count);
    message.add(info->first_backend).add(info->second_backend);
    return message.add(info->notes, info->note_count).finish(env);
  });
}

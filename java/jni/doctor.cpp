// Diagnosis: the doctor's report.
#include <span>

#include "message.h"

using namespace twite::jni;

TWITE_JNI(jbyteArray, Diagnosis, describe)(JNIEnv* env, jclass) {
  return guard(env, [&] {
    const auto diagnosis = own(twite_doctor, twite_diagnosis_destroy);
    const twite_diagnosis_info* info = nullptr;
    check(twite_diagnosis_get_info(diagnosis.get(), &info));
    Message message;
    message.add(info->ok).add(info->text).add(info->platform).add(info->system);
    message.add(info->page_bytes).add(info->isa).add(info->isa_cap);
    message.add(info->big_cores).add(info->little_cores).add(info->cpu_feature_count);
    for (const char* name : std::span(info->cpu_features, info->cpu_feature_count)) {
      message.add(name);
    }
    message.add(info->left_out_count);
    for (const twite_left_out_part* part : std::span(info->left_out, info->left_out_count)) {
      message.add(part->name).add(part->reason);
    }
    message.add(info->backend_count);
    for (const twite_backend_check* backend : std::span(info->backends, info->backend_count)) {
      message.add(backend->name).add(backend->health).add(backend->reason).add(backend->cure);
    }
    return message.finish(env);
  });
}

// Diagnosis and Device: what is found on this machine.
#include <cmath>
#include <span>

#include "message.h"

using namespace twite::jni;

TWITE_JNI(jbyteArray, Diagnosis, describe)(JNIEnv* env, jclass, jdouble seconds) {
  return guard(env, [&] {
    const auto options = own(twite_options_create, twite_options_destroy);
    if (!std::isnan(seconds)) check(twite_options_set_driver_timeout(options.get(), seconds));
    twite_diagnosis* made = nullptr;
    check(twite_doctor_with_options(options.get(), &made));
    const Owned<twite_diagnosis> diagnosis(made, twite_diagnosis_destroy);
    const twite_diagnosis_info* info = nullptr;
    check(twite_diagnosis_get_info(diagnosis.get(), &info));
    Message message;
    message.add(info->ok).add(info->text).add(info->platform).add(info->system);
    message.add(info->page_bytes).add(info->isa).add(info->isa_cap);
    message.add(info->big_cores).add(info->little_cores);
    message.add(info->cpu_features, info->cpu_feature_count);
    message.add(info->left_out_count);
    for (const twite_left_out_part* part : std::span(info->left_out, info->left_out_count)) {
      message.add(part->name).add(part->reason);
    }
    for (const auto checks : {std::span(info->backends, info->backend_count),
                              std::span(info->devices, info->device_count)}) {
      message.add(checks.size());
      for (const twite_backend_check* each : checks) {
        message.add(each->name)
            .add(each->health)
            .add(each->reason)
            .add(each->cure)
            .add(each->device);
      }
    }
    return message.finish(env);
  });
}

TWITE_JNI(jbyteArray, Device, describeAll)(JNIEnv* env, jclass) {
  return guard(env, [&] {
    const auto list = own(twite_device_list_create, twite_device_list_destroy);
    const twite_device* const* devices = nullptr;
    size_t count = 0;
    check(twite_device_list_get(list.get(), &devices, &count));
    Message message;
    for (const twite_device* device : std::span(devices, count)) message.add(device);
    return message.add(false).finish(env);
  });
}

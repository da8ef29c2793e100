#include "settings.h"

namespace twite::jni {

std::vector<Setting> read_settings(JNIEnv* env, jobjectArray flat) {
  std::vector<Setting> settings;
  const auto element = [&](jsize index) {
    jobject found = env->GetObjectArrayElement(flat, index);
    check_java(env);
    return found;
  };
  for (jsize i = 0, length = env->GetArrayLength(flat); i < length; i += 3) {
    auto* name = static_cast<jstring>(element(i));
    auto* text = static_cast<jstring>(element(i + 1));
    auto* array = static_cast<jlongArray>(element(i + 2));
    const jsize count = env->GetArrayLength(array);
    std::vector<jlong> numbers(static_cast<size_t>(count));
    if (count != 0) env->GetLongArrayRegion(array, 0, count, numbers.data());
    check_java(env);
    settings.push_back({utf8(env, name), utf8(env, text), {numbers.begin(), numbers.end()}});
    env->DeleteLocalRef(array);
    env->DeleteLocalRef(text);
    env->DeleteLocalRef(name);
  }
  return settings;
}

}  // namespace twite::jni

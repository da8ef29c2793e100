// How Java hears how far a trainer or an agent has come.
#pragma once

#include <initializer_list>

#include "bridge.h"

namespace twite::jni {

// The whole body of a native method that gives a getter's one result.
template <class Object, class Value>
Value ask(JNIEnv* env, twite_status (*getter)(const Object*, Value*), jlong object) noexcept {
  return guard(env, [&] {
    Value value{};
    check(getter(from(object), &value));
    return value;
  });
}

// Writes each report into a double[], and then asks a BooleanSupplier whether to stop. What that
// throws stops the call too. It stays pending, so it comes through whatever the call's status is.
class ProgressListener {
 public:
  ProgressListener(JNIEnv* env, jdoubleArray numbers, jobject stops)
      : env_(env),
        numbers_(numbers),
        stops_(stops),
        ask_(platform_method(env, "java/util/function/BooleanSupplier", "getAsBoolean", "()Z")) {}

  // The answer for the C callback.
  int32_t report(std::initializer_list<jdouble> numbers) const noexcept {
    env_->SetDoubleArrayRegion(numbers_, 0, static_cast<jsize>(numbers.size()), numbers.begin());
    if (env_->ExceptionCheck() != JNI_FALSE) return 1;
    const jboolean stops = env_->CallBooleanMethod(stops_, ask_);
    return env_->ExceptionCheck() != JNI_FALSE || stops != JNI_FALSE ? 1 : 0;
  }

 private:
  JNIEnv* env_;
  jdoubleArray numbers_;
  jobject stops_;
  jmethodID ask_;
};

}  // namespace twite::jni

// TwiteLog.
#include "bridge.h"

using namespace twite::jni;

namespace {

// Java changes it under a lock, and only while the library does not call forward_log.
struct {
  JavaVM* vm = nullptr;
  jobject object = nullptr;
  jmethodID accept = nullptr;
} log_receiver;

// A message that cannot be delivered is dropped, since the work that it tells of must go on.
void forward_log(twite_log_level level, const char* message, void* /*user_data*/) {
  JNIEnv* env = nullptr;
  if (log_receiver.vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) != JNI_OK) return;
  if (env->ExceptionCheck() != JNI_FALSE) return;
  if (jstring text = guard(env, [&] { return new_string(env, message); })) {
    env->CallVoidMethod(log_receiver.object, log_receiver.accept, text, jint{level});
    env->DeleteLocalRef(text);
  }
  env->ExceptionClear();
}

}  // namespace

TWITE_JNI(void, TwiteLog, keep)(JNIEnv* env, jclass, jint level) {
  guard(env, [&] { check(twite_set_log_level(level)); });
}

TWITE_JNI(void, TwiteLog, sendTo)(JNIEnv* env, jclass, jobject receiver) {
  guard(env, [&] {
    check(twite_set_log_callback(nullptr, nullptr));
    if (log_receiver.object != nullptr) env->DeleteGlobalRef(log_receiver.object);
    log_receiver.object = nullptr;
    if (receiver == nullptr) return;
    env->GetJavaVM(&log_receiver.vm);
    log_receiver.accept = platform_method(env, "java/util/function/ObjIntConsumer", "accept",
                                          "(Ljava/lang/Object;I)V");
    log_receiver.object = env->NewGlobalRef(receiver);
    if (log_receiver.object == nullptr) throw std::bad_alloc();
    check(twite_set_log_callback(forward_log, nullptr));
  });
}

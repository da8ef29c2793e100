// Assets, of the Android module.
#include "bridge.h"

using namespace twite::jni;

namespace {

// `object` is an ObjLongConsumer of a file's name and its twite_data_file.
struct AssetResolver {
  JNIEnv* env;
  jobject object;
  jmethodID accept;

  // An exception stays pending, and comes out of the load.
  static int32_t call(const char* name, twite_data_file* file, void* user_data) {
    const AssetResolver& self = *static_cast<AssetResolver*>(user_data);
    if (jstring text = guard(self.env, [&] { return new_string(self.env, name); })) {
      self.env->CallVoidMethod(self.object, self.accept, text, to_java(file));
      self.env->DeleteLocalRef(text);
    }
    return self.env->ExceptionCheck();
  }
};

}  // namespace

TWITE_JNI(jlong, Assets, loadPart)
(JNIEnv* env, jclass, jstring name, jint fd, jlong offset, jlong length, jlong options,
 jobject resolver) {
  return guard(env, [&] {
    AssetResolver relay{env, resolver,
                        platform_method(env, "java/util/function/ObjLongConsumer", "accept",
                                        "(Ljava/lang/Object;J)V")};
    check(twite_options_set_name(from(options), utf8(env, name).c_str()));
    check(twite_options_set_data_resolver(from(options), AssetResolver::call, &relay));
    twite_model* model = nullptr;
    check(twite_model_load_fd(fd, offset, length, from(options), &model));
    return to_java(model);
  });
}

// If this fails, so does the load.
TWITE_JNI(void, Assets, supply)(JNIEnv*, jclass, jlong file, jint fd, jlong offset, jlong length) {
  twite_data_file_set_fd(from(file), fd, offset, length);
}

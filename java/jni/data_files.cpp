// External weights that are not in a folder: DataFiles, and Assets of the Android module.
#include "bridge.h"

using namespace twite::jni;

namespace {

// `object` is an ObjLongConsumer of a file's name and its twite_data_file.
struct JavaResolver {
  JNIEnv* env;
  jobject object;
  jmethodID accept;

  // An exception stays pending, and comes out of the load.
  static int32_t call(const char* name, twite_data_file* file, void* user_data) {
    const JavaResolver& self = *static_cast<JavaResolver*>(user_data);
    if (jstring text = guard(self.env, [&] { return new_string(self.env, name); })) {
      self.env->CallVoidMethod(self.object, self.accept, text, to_java(file));
      self.env->DeleteLocalRef(text);
    }
    return self.env->ExceptionCheck();
  }
};

}  // namespace

// `make` is a LongUnaryOperator from the options to a model. It runs while the relay lives, and
// the options are not used again.
TWITE_JNI(jlong, DataFiles, loadWith)
(JNIEnv* env, jclass, jlong options, jobject resolver, jobject make) {
  return guard(env, [&] {
    JavaResolver relay{env, resolver,
                       platform_method(env, "java/util/function/ObjLongConsumer", "accept",
                                       "(Ljava/lang/Object;J)V")};
    check(twite_options_set_data_resolver(from(options), JavaResolver::call, &relay));
    const jlong model = env->CallLongMethod(
        make, platform_method(env, "java/util/function/LongUnaryOperator", "applyAsLong", "(J)J"),
        options);
    check_java(env);
    return model;
  });
}

// If one of these two fails, so does the load.
TWITE_JNI(void, DataFiles, supplyMemory)(JNIEnv*, jclass, jlong file, jlong address, jlong size) {
  twite_data_file_set_memory(from(file), from(address), static_cast<size_t>(size));
}

TWITE_JNI(void, Assets, supply)(JNIEnv*, jclass, jlong file, jint fd, jlong offset, jlong length) {
  twite_data_file_set_fd(from(file), fd, offset, length);
}

TWITE_JNI(jlong, Assets, loadPart)
(JNIEnv* env, jclass, jstring name, jint fd, jlong offset, jlong length, jlong options) {
  return guard(env, [&] {
    check(twite_options_set_name(from(options), utf8(env, name).c_str()));
    twite_model* model = nullptr;
    check(twite_model_load_fd(fd, offset, length, from(options), &model));
    return to_java(model);
  });
}

TWITE_JNI(jlong, Assets, loadParts)
(JNIEnv* env, jclass, jstring name, jint fd, jlong offset, jlong length, jint other_fd,
 jlong other_offset, jlong other_length, jlong options) {
  return guard(env, [&] {
    check(twite_options_set_name(from(options), utf8(env, name).c_str()));
    twite_model* model = nullptr;
    check(twite_model_load_pair_fd(fd, offset, length, other_fd, other_offset, other_length,
                                   from(options), &model));
    return to_java(model);
  });
}

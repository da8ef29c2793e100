// NativeLibrary and Twite: what concerns the library as a whole.
#include "message.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOGDI
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#endif

using namespace twite::jni;

// Classes of any version call this one first, so it never changes.
TWITE_JNI(jstring, NativeLibrary, version)(JNIEnv* env, jclass) {
  return env->NewStringUTF(twite_version());
}

TWITE_JNI(void, NativeLibrary, start)(JNIEnv* env, jclass, jobject exceptions) {
  set_exception_factory(env, exceptions);
#ifdef _WIN32
  // What the linker's -z nodelete does elsewhere: the pool's threads outlive a class loader.
  static const wchar_t inside = 0;
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                     &inside, &module);
#endif
}

TWITE_JNI(jstring, Twite, isa)(JNIEnv* env, jclass) {
  return guard(env, [&] {
    const char* name = nullptr;
    check(twite_get_isa(&name));
    return new_string(env, name);
  });
}

TWITE_JNI(void, Twite, writeLimit)(JNIEnv* env, jclass, jint limit, jlong value) {
  guard(env, [&] { check(twite_set_limit(limit, static_cast<uint64_t>(value))); });
}

TWITE_JNI(jlong, Twite, readLimit)(JNIEnv* env, jclass, jint limit) {
  return guard(env, [&] {
    uint64_t value = 0;
    check(twite_get_limit(limit, &value));
    return static_cast<jlong>(value);
  });
}

TWITE_JNI(jbyteArray, Twite, operators)(JNIEnv* env, jclass, jstring format) {
  return guard(env, [&] {
    const char* const* names = nullptr;
    size_t count = 0;
    check(twite_get_supported_operators(utf8(env, format).c_str(), &names, &count));
    return Message().add(names, count).finish(env);
  });
}

// What every native method uses: errors, text, arrays and pointers. A typical one is
//
//   TWITE_JNI(void, Model, write)(JNIEnv* env, jclass, jlong model, jstring path) {
//     guard(env, [&] { check(twite_model_export(from(model), utf8(env, path).c_str())); });
//   }
//
// A shrinker may rename or remove any of Twite's classes and members, so native code names only the
// platform's. It calls back through an interface such as java.util.function.Function.
#pragma once

#include <jni.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "twite/twite.h"

// The native method `name` of the class dev.twite.`owner`. It must not be overloaded.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `result` is a type.
#define TWITE_JNI(result, owner, name) \
  extern "C" JNIEXPORT result JNICALL Java_dev_twite_##owner##_##name

namespace twite::jni {

// ---- Errors -------------------------------------------------------------------------------------

// Ends the native method with a TwiteException.
[[noreturn]] void fail(twite_status status, const std::string& message);

inline void check(twite_status status) {
  if (status != TWITE_OK) fail(status, twite_last_error());
}

// Ends the native method if a Java exception is pending, which then comes through unchanged.
void check_java(JNIEnv* env);

// Turns the C++ exception that is being handled into a Java one, unless one is pending already.
void throw_to_java(JNIEnv* env) noexcept;

// Runs the body of a native method. After a failure the result is 0 or null.
template <class Body>
auto guard(JNIEnv* env, const Body& body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (...) {
    throw_to_java(env);
    return decltype(body())();
  }
}

// `factory` is a BiFunction from a status and a message to the Throwable for them.
void set_exception_factory(JNIEnv* env, jobject factory);

// ---- Pointers -----------------------------------------------------------------------------------

// A pointer that Java held as a long. It converts to whichever type the callee takes.
struct Pointer {
  jlong address;

  template <class T>
  operator T*() const {  // NOLINT(google-explicit-constructor)
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<T*>(static_cast<uintptr_t>(address));
  }
};

inline Pointer from(jlong address) { return {address}; }

inline jlong to_java(const void* pointer) {
  return static_cast<jlong>(reinterpret_cast<uintptr_t>(pointer));
}

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// An object for the length of a native method: own(twite_options_create, twite_options_destroy).
template <class T>
Owned<T> own(twite_status (*create)(T**), void (*destroy)(T*)) {
  T* created = nullptr;
  check(create(&created));
  return {created, destroy};
}

// ---- Text and arrays ----------------------------------------------------------------------------

// Standard UTF-8, which GetStringUTFChars does not give. Fails for null, and for what a C string
// cannot carry: a NUL, or half of a surrogate pair.
std::string utf8(JNIEnv* env, jstring text);

// Bytes that are not UTF-8 become U+FFFD.
jstring new_string(JNIEnv* env, std::string_view text);

jbyteArray new_bytes(JNIEnv* env, std::string_view bytes);

// Copies. Each fails for null.
std::vector<std::string> strings(JNIEnv* env, jobjectArray array);
std::vector<int64_t> sizes(JNIEnv* env, jintArray array);

// An instance method of one of the platform's classes, such as "java/util/function/Function".
jmethodID platform_method(JNIEnv* env, const char* owner, const char* name, const char* signature);

// The memory of a primitive array or of a direct buffer: a Tensor's `memory()`. An array holds up
// the garbage collector, so until this is destroyed do only brief work, and call no JNI function.
class Memory {
 public:
  Memory(JNIEnv* env, jobject memory, bool direct);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  char* at(jlong byte_offset) const { return data_ + byte_offset; }

 private:
  JNIEnv* env_;
  jarray array_ = nullptr;
  char* data_ = nullptr;
};

}  // namespace twite::jni

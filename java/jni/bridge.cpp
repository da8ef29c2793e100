#include "bridge.h"

#include <atomic>
#include <new>
#include <stdexcept>

namespace twite::jni {
namespace {

struct StatusError : std::runtime_error {
  StatusError(twite_status code, const std::string& message)
      : std::runtime_error(message), status(code) {}

  twite_status status;
};

struct PendingInJava : std::exception {};

// Weak, so that it does not keep the class loader alive. Java holds it as long as the classes.
std::atomic<jweak> exception_factory = nullptr;

jclass platform_class(JNIEnv* env, const char* name) {
  jclass found = env->FindClass(name);
  check_java(env);
  return found;
}

void throw_status(JNIEnv* env, twite_status status, const char* message) {
  jclass integer = platform_class(env, "java/lang/Integer");
  jmethodID box = platform_method(env, "java/lang/Integer", "<init>", "(I)V");
  jmethodID apply = platform_method(env, "java/util/function/BiFunction", "apply",
                                    "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;");
  jobject code = env->NewObject(integer, box, status);
  check_java(env);
  jstring text = new_string(env, message);
  jobject factory = env->NewLocalRef(exception_factory);
  jobject thrown = env->CallObjectMethod(factory, apply, code, text);
  check_java(env);
  env->Throw(static_cast<jthrowable>(thrown));
}

void append_utf8(std::string& text, uint32_t point) {
  const int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  const uint32_t lead = more == 0 ? 0 : 0xFF80U >> more;
  text += static_cast<char>(lead | point >> (6 * more));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (point >> (6 * i) & 0x3F));
}

bool is_surrogate(uint32_t unit, uint32_t first) { return unit >= first && unit < first + 0x400; }

jsize length_of(JNIEnv* env, jarray array) {
  if (array == nullptr) fail(TWITE_ERROR_INVALID_ARGUMENT, "an array is null");
  return env->GetArrayLength(array);
}

}  // namespace

void fail(twite_status status, const std::string& message) { throw StatusError(status, message); }

void check_java(JNIEnv* env) {
  if (env->ExceptionCheck() != JNI_FALSE) throw PendingInJava();
}

void throw_to_java(JNIEnv* env) noexcept {
  if (env->ExceptionCheck() != JNI_FALSE) return;
  try {
    try {
      throw;
    } catch (const StatusError& error) {
      throw_status(env, error.status, error.what());
    } catch (const std::bad_alloc&) {
      throw_status(env, TWITE_ERROR_OUT_OF_MEMORY, "out of memory");
    } catch (const std::exception& error) {
      throw_status(env, TWITE_ERROR_INTERNAL, error.what());
    }
  } catch (...) {
    // Making the exception failed, which takes a lack of memory.
    if (env->ExceptionCheck() != JNI_FALSE) return;
    jclass error = env->FindClass("java/lang/OutOfMemoryError");
    if (error != nullptr) env->ThrowNew(error, "Twite could not report an error");
  }
}

void set_exception_factory(JNIEnv* env, jobject factory) {
  jweak earlier = exception_factory.exchange(env->NewWeakGlobalRef(factory));
  if (earlier != nullptr) env->DeleteWeakGlobalRef(earlier);
}

std::string utf8(JNIEnv* env, jstring text) {
  if (text == nullptr) fail(TWITE_ERROR_INVALID_ARGUMENT, "a string is null");
  const jsize length = env->GetStringLength(text);
  std::vector<jchar> units(static_cast<size_t>(length) +
                           1);  // The 0 at the end pairs with nothing.
  env->GetStringRegion(text, 0, length, units.data());
  check_java(env);
  std::string result;
  for (size_t i = 0; i + 1 < units.size(); ++i) {
    uint32_t point = units[i];
    if (is_surrogate(point, 0xD800) && is_surrogate(units[i + 1], 0xDC00)) {
      point = 0x10000 + ((point - 0xD800) << 10) + (units[++i] - 0xDC00U);
    } else if (point == 0 || is_surrogate(point, 0xD800) || is_surrogate(point, 0xDC00)) {
      fail(TWITE_ERROR_INVALID_ARGUMENT,
           std::string("a name or path cannot hold ") +
               (point == 0 ? "a NUL character" : "half of a surrogate pair") +
               ", and there is one after \"" + result + '"');
    }
    append_utf8(result, point);
  }
  return result;
}

jbyteArray new_bytes(JNIEnv* env, std::string_view bytes) {
  if (bytes.size() > INT32_MAX) fail(TWITE_ERROR_LIMIT_EXCEEDED, "a text is too long for Java");
  const auto length = static_cast<jsize>(bytes.size());
  jbyteArray array = env->NewByteArray(length);
  check_java(env);
  env->SetByteArrayRegion(array, 0, length, reinterpret_cast<const jbyte*>(bytes.data()));
  check_java(env);
  return array;
}

jstring new_string(JNIEnv* env, std::string_view text) {
  jmethodID decode = platform_method(env, "java/lang/String", "<init>", "([BLjava/lang/String;)V");
  jclass string = platform_class(env, "java/lang/String");
  jbyteArray bytes = new_bytes(env, text);
  jstring charset = env->NewStringUTF("UTF-8");
  check_java(env);
  jobject result = env->NewObject(string, decode, bytes, charset);
  check_java(env);
  env->DeleteLocalRef(charset);
  env->DeleteLocalRef(bytes);
  env->DeleteLocalRef(string);
  return static_cast<jstring>(result);
}

std::vector<std::string> strings(JNIEnv* env, jobjectArray array) {
  std::vector<std::string> result;
  for (jsize i = 0, length = length_of(env, array); i < length; ++i) {
    jobject element = env->GetObjectArrayElement(array, i);
    check_java(env);
    result.push_back(utf8(env, static_cast<jstring>(element)));
    env->DeleteLocalRef(element);
  }
  return result;
}

std::vector<int64_t> sizes(JNIEnv* env, jintArray array) {
  const jsize length = length_of(env, array);
  if (length == 0) return {};
  std::vector<jint> values(static_cast<size_t>(length));
  env->GetIntArrayRegion(array, 0, length, values.data());
  check_java(env);
  return {values.begin(), values.end()};
}

jmethodID platform_method(JNIEnv* env, const char* owner, const char* name, const char* signature) {
  jclass found = platform_class(env, owner);
  jmethodID method = env->GetMethodID(found, name, signature);
  check_java(env);
  env->DeleteLocalRef(found);
  return method;
}

Memory::Memory(JNIEnv* env, jobject memory, bool direct) : env_(env) {
  if (direct) {
    data_ = static_cast<char*>(env->GetDirectBufferAddress(memory));
  } else {
    array_ = static_cast<jarray>(memory);
    data_ = static_cast<char*>(env->GetPrimitiveArrayCritical(array_, nullptr));
  }
  if (data_ == nullptr) fail(TWITE_ERROR_OUT_OF_MEMORY, "the JVM gives no access to a buffer");
}

Memory::~Memory() {
  if (array_ != nullptr) env_->ReleasePrimitiveArrayCritical(array_, data_, 0);
}

}  // namespace twite::jni

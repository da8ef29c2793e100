// TensorList: moving tensors between Java's memory and a twite_tensors.
#include <cstring>
#include <span>

#include "message.h"

using namespace twite::jni;

namespace {

const twite_tensor& tensor_at(jlong list, size_t index) {
  const twite_tensor* tensor = nullptr;
  check(twite_tensors_at(from(list), index, &tensor));
  return *tensor;
}

size_t count_of(jlong list) {
  size_t count = 0;
  check(twite_tensors_count(from(list), &count));
  return count;
}

// Java remembers what the list holds. Should it be wrong, no memory is touched.
const twite_tensor& tensor_of_size(jlong list, jint index, jlong bytes) {
  const twite_tensor& tensor = tensor_at(list, static_cast<size_t>(index));
  if (tensor.bytes != static_cast<uint64_t>(bytes)) {
    fail(TWITE_ERROR_INTERNAL, "a tensor's size differs between Java and the library");
  }
  return tensor;
}

}  // namespace

TWITE_JNI(jlong, TensorList, create)(JNIEnv* env, jclass) {
  return guard(env,
               [] { return to_java(own(twite_tensors_create, twite_tensors_destroy).release()); });
}

TWITE_JNI(void, TensorList, destroy)(JNIEnv*, jclass, jlong list) {
  twite_tensors_destroy(from(list));
}

TWITE_JNI(void, TensorList, clear)(JNIEnv* env, jclass, jlong list) {
  guard(env, [&] { check(twite_tensors_clear(from(list))); });
}

// With `lend`, the memory is a direct buffer that stays reachable until the call is over.
TWITE_JNI(void, TensorList, setTensor)
(JNIEnv* env, jclass, jlong list, jstring name, jint dtype, jintArray shape, jobject memory,
 jboolean direct, jlong offset, jlong bytes, jboolean lend) {
  guard(env, [&] {
    const std::string key = utf8(env, name);
    const std::vector<int64_t> axes = sizes(env, shape);
    const auto size = static_cast<size_t>(bytes);
    if (size == 0) {
      check(
          twite_tensors_set(from(list), key.c_str(), dtype, axes.data(), axes.size(), nullptr, 0));
      return;
    }
    const Memory source(env, memory, direct != JNI_FALSE);
    char* data = source.at(offset);
    const bool lends = lend != JNI_FALSE && (to_java(data) * 8) % twite_dtype_bits(dtype) == 0;
    check(lends ? twite_tensors_lend(from(list), key.c_str(), dtype, axes.data(), axes.size(), data,
                                     size)
                : twite_tensors_set(from(list), key.c_str(), dtype, axes.data(), axes.size(), data,
                                    size));
  });
}

TWITE_JNI(void, TensorList, setValue)
(JNIEnv* env, jclass, jlong list, jstring name, jint kind, jlong integer, jdouble number,
 jstring text) {
  guard(env, [&] {
    const std::string key = utf8(env, name);
    twite_tensors* tensors = from(list);
    switch (kind) {
      case TWITE_VALUE_BOOL:
        return check(twite_tensors_set_bool(tensors, key.c_str(), integer != 0 ? 1 : 0));
      case TWITE_VALUE_INT:
        return check(twite_tensors_set_int(tensors, key.c_str(), integer));
      case TWITE_VALUE_FLOAT:
        return check(twite_tensors_set_float(tensors, key.c_str(), number));
      case TWITE_VALUE_STRING:
        return check(twite_tensors_set_string(tensors, key.c_str(), utf8(env, text).c_str()));
      default:
        return check(twite_tensors_set_none(tensors, key.c_str()));
    }
  });
}

// Copies to or from a tensor that the list owns, and that is not empty.
TWITE_JNI(void, TensorList, copy)
(JNIEnv* env, jclass, jlong list, jint index, jobject memory, jboolean direct, jlong offset,
 jlong bytes, jboolean to_list) {
  guard(env, [&] {
    const twite_tensor& tensor = tensor_of_size(list, index, bytes);
    const Memory java(env, memory, direct != JNI_FALSE);
    if (to_list != JNI_FALSE) {
      std::memcpy(tensor.data, java.at(offset), tensor.bytes);
    } else {
      std::memcpy(java.at(offset), tensor.data, tensor.bytes);
    }
  });
}

// The names, types and shapes in the list; or null if they are still those of `known`, an earlier
// result. That way a repeated call makes no Java object.
TWITE_JNI(jbyteArray, TensorList, describe)
(JNIEnv* env, jclass, jlong list, jbyteArray known, jint known_bytes) {
  return guard(env, [&]() -> jbyteArray {
    const auto write = [&](auto& message) {
      const size_t count = count_of(list);
      message.add(count);
      for (size_t i = 0; i < count; ++i) {
        const twite_tensor& tensor = tensor_at(list, i);
        message.add(tensor.name).add(tensor.dtype).add(tensor.rank);
        for (const int64_t size : std::span(tensor.shape, tensor.rank)) message.add(size);
      }
    };
    if (known_bytes != 0) {
      const Memory memory(env, known, false);
      MessageMatch match({memory.at(0), static_cast<size_t>(known_bytes)});
      write(match);
      if (match.whole()) return nullptr;
    }
    Message message;
    write(message);
    return message.finish(env);
  });
}

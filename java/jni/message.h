// Descriptions on their way to Java, as bytes that dev.twite.Message reads in the same order.
// Java makes the objects, since native code knows none of its classes.
#pragma once

#include <bit>
#include <string>

#include "bridge.h"

namespace twite::jni {

class Message {
 public:
  template <class Integer>
    requires std::is_integral_v<Integer>
  Message& add(Integer value) {
    const auto wide = static_cast<int64_t>(value);
    bytes_.append(reinterpret_cast<const char*>(&wide), sizeof wide);
    return *this;
  }
  Message& add(double value) { return add(std::bit_cast<int64_t>(value)); }
  Message& add(const char* text);  // May be null.
  Message& add(const char* const* texts, size_t count);
  Message& add(const twite_device* device);  // May be null. For Device.readOrNull.
  Message& add(const twite_spec* const* specs, size_t count);  // For TensorSpec.readAll.
  Message& add(const twite_benchmark_input* const* inputs, size_t count);  // For readInputs.

  jbyteArray finish(JNIEnv* env) const { return new_bytes(env, bytes_); }

 private:
  std::string bytes_;
};

// Compares what is added with an earlier Message's bytes, and allocates nothing.
class MessageMatch {
 public:
  explicit MessageMatch(std::string_view bytes) : rest_(bytes) {}

  template <class Integer>
    requires std::is_integral_v<Integer>
  MessageMatch& add(Integer value) {
    const auto wide = static_cast<int64_t>(value);
    return expect({reinterpret_cast<const char*>(&wide), sizeof wide});
  }
  MessageMatch& add(std::string_view text) { return add(text.size()).expect(text); }

  bool whole() const { return same_ && rest_.empty(); }

 private:
  MessageMatch& expect(std::string_view bytes) {
    same_ = same_ && rest_.starts_with(bytes);
    if (same_) rest_.remove_prefix(bytes.size());
    return *this;
  }

  std::string_view rest_;
  bool same_ = true;
};

}  // namespace twite::jni

// Model, ModelOptions, ModelBytes and ModelState.
#include <cmath>
#include <cstdlib>
#include <span>
#include <utility>

#include "message.h"

using namespace twite::jni;

namespace {

template <class Load>
jlong loaded(JNIEnv* env, const Load& load) {
  return guard(env, [&] {
    twite_model* model = nullptr;
    check(load(&model));
    return to_java(model);
  });
}

std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

}  // namespace

TWITE_JNI(jlong, ModelOptions, create)
(JNIEnv* env, jclass, jint threads, jint backend, jint precision, jboolean strict, jboolean lazy,
 jstring data_folder, jstring signature, jboolean seeded, jlong seed, jobjectArray disabled,
 jlong token) {
  return guard(env, [&] {
    Owned<twite_options> owned = own(twite_options_create, twite_options_destroy);
    twite_options* options = owned.get();
    check(twite_options_set_threads(options, threads));
    check(twite_options_set_backend(options, backend));
    check(twite_options_set_precision(options, precision));
    check(twite_options_set_strict(options, strict));
    check(twite_options_set_lazy(options, lazy));
    check(twite_options_set_cancel_token(options, from(token)));
    check(twite_options_set_signature(options, utf8(env, signature).c_str()));
    if (data_folder != nullptr) {
      check(twite_options_set_data_folder(options, utf8(env, data_folder).c_str()));
    }
    if (seeded != JNI_FALSE) check(twite_options_set_seed(options, static_cast<uint64_t>(seed)));
    for (const std::string& name : strings(env, disabled)) {
      check(twite_options_disable_optimization(options, name.c_str()));
    }
    return to_java(owned.release());
  });
}

TWITE_JNI(void, ModelOptions, steer)
(JNIEnv* env, jclass, jlong options, jstring device, jstring cache_folder, jdouble seconds) {
  guard(env, [&] {
    check(twite_options_set_device(from(options), utf8(env, device).c_str()));
    if (cache_folder != nullptr) {
      check(twite_options_set_cache_folder(from(options), utf8(env, cache_folder).c_str()));
    }
    if (!std::isnan(seconds)) check(twite_options_set_driver_timeout(from(options), seconds));
  });
}

TWITE_JNI(void, ModelOptions, destroy)(JNIEnv*, jclass, jlong options) {
  twite_options_destroy(from(options));
}

// realloc grows a large block without a second copy of it, which no C++ container can do.
// NOLINTBEGIN(*-no-malloc)
TWITE_JNI(jlong, ModelBytes, resize)(JNIEnv* env, jclass, jlong address, jlong bytes) {
  return guard(env, [&] {
    const auto size = static_cast<size_t>(bytes);
    void* resized = std::cmp_equal(size, bytes) ? std::realloc(from(address), size) : nullptr;
    if (resized == nullptr) {
      fail(TWITE_ERROR_OUT_OF_MEMORY, "there is no memory for " + std::to_string(bytes) +
                                          " bytes of the model; load it from a file instead");
    }
    return to_java(resized);
  });
}

TWITE_JNI(void, ModelBytes, free)(JNIEnv*, jclass, jlong address) { std::free(from(address)); }
// NOLINTEND(*-no-malloc)

TWITE_JNI(void, ModelBytes, write)
(JNIEnv* env, jclass, jlong address, jlong offset, jbyteArray bytes, jint length) {
  jbyte* start = from(address);
  env->GetByteArrayRegion(bytes, 0, length, start + offset);
}

TWITE_JNI(jlong, ModelBytes, addressOf)(JNIEnv* env, jclass, jobject buffer, jint offset) {
  return guard(env, [&] { return to_java(Memory(env, buffer, true).at(offset)); });
}

TWITE_JNI(jlong, Model, loadPath)(JNIEnv* env, jclass, jstring path, jlong options) {
  return loaded(env, [&](twite_model** model) {
    return twite_model_load(utf8(env, path).c_str(), from(options), model);
  });
}

TWITE_JNI(jlong, Model, loadMemory)(JNIEnv* env, jclass, jlong data, jlong bytes, jlong options) {
  return loaded(env, [&](twite_model** model) {
    return twite_model_load_lent_memory(from(data), static_cast<size_t>(bytes), from(options),
                                        model);
  });
}

TWITE_JNI(jlong, Model, loadPaths)
(JNIEnv* env, jclass, jstring first, jstring second, jlong options) {
  return loaded(env, [&](twite_model** model) {
    return twite_model_load_pair(utf8(env, first).c_str(), utf8(env, second).c_str(), from(options),
                                 model);
  });
}

TWITE_JNI(jlong, Model, loadHalves)
(JNIEnv* env, jclass, jlong data, jlong split, jlong bytes, jlong options) {
  return loaded(env, [&](twite_model** model) {
    const jbyte* start = from(data);
    return twite_model_load_pair_lent_memory(start, static_cast<size_t>(split), start + split,
                                             static_cast<size_t>(bytes - split), from(options),
                                             model);
  });
}

TWITE_JNI(jlong, Model, loadDescriptor)
(JNIEnv* env, jclass, jint fd, jlong offset, jlong length, jlong options) {
  return loaded(env, [&](twite_model** model) {
    return twite_model_load_fd(fd, offset, length, from(options), model);
  });
}

TWITE_JNI(void, Model, destroy)(JNIEnv*, jclass, jlong model) { twite_model_destroy(from(model)); }

TWITE_JNI(jbyteArray, Model, describe)(JNIEnv* env, jclass, jlong model) {
  return guard(env, [&] {
    const twite_model_info* info = nullptr;
    check(twite_model_get_info(from(model), &info));
    Message message;
    message.add(info->format).add(info->format_version).add(info->producer);
    message.add(info->inputs, info->input_count).add(info->outputs, info->output_count);
    message.add(info->operator_count);
    for (const twite_operator_use* use : std::span(info->operators, info->operator_count)) {
      message.add(use->name).add(use->count).add(use->unsupported);
    }
    message.add(info->metadata_count);
    for (const twite_metadata_entry* entry : std::span(info->metadata, info->metadata_count)) {
      message.add(entry->key).add(entry->value);
    }
    message.add(info->parameter_count).add(info->parameter_bytes);
    message.add(info->signatures, info->signature_count).add(info->signature);
    message.add(info->attached_file_count);
    for (const auto* file : std::span(info->attached_files, info->attached_file_count)) {
      message.add(file->name).add(file->bytes);
    }
    return message.finish(env);
  });
}

TWITE_JNI(jbyteArray, Model, readAttached)(JNIEnv* env, jclass, jlong model, jstring name,
                                           jint size) {
  return guard(env, [&] {
    std::string bytes(static_cast<size_t>(size), '\0');
    check(twite_model_read_attached_file(from(model), utf8(env, name).c_str(), bytes.data(),
                                         bytes.size()));
    return new_bytes(env, bytes);
  });
}

TWITE_JNI(void, Model, place)(JNIEnv* env, jclass, jlong model, jlong report) {
  guard(env, [&] { check(twite_model_get_placement(from(model), from(report))); });
}

TWITE_JNI(void, Model, awaitChoice)(JNIEnv* env, jclass, jlong model, jlong token) {
  guard(env, [&] { check(twite_model_await_backend(from(model), from(token))); });
}

TWITE_JNI(void, Model, execute)
(JNIEnv* env, jclass, jlong model, jlong inputs, jlong outputs, jlong options) {
  guard(env,
        [&] { check(twite_model_run(from(model), from(inputs), from(outputs), from(options))); });
}

TWITE_JNI(jlong, ModelState, create)
(JNIEnv* env, jclass, jlong model, jobjectArray inputs, jobjectArray outputs) {
  return guard(env, [&] {
    const std::vector<std::string> taken = strings(env, inputs);
    const std::vector<std::string> given = strings(env, outputs);
    twite_state* state = nullptr;
    check(twite_state_create(from(model), c_strings(taken).data(), c_strings(given).data(),
                             taken.size(), &state));
    return to_java(state);
  });
}

TWITE_JNI(void, ModelState, destroy)(JNIEnv*, jclass, jlong state) {
  twite_state_destroy(from(state));
}

TWITE_JNI(void, ModelState, rewind)(JNIEnv* env, jclass, jlong state) {
  guard(env, [&] { check(twite_state_reset(from(state))); });
}

TWITE_JNI(jbyteArray, ModelState, describe)(JNIEnv* env, jclass, jlong state) {
  return guard(env, [&] {
    const twite_spec* const* specs = nullptr;
    size_t count = 0;
    check(twite_state_get_specs(from(state), &specs, &count));
    return Message().add(specs, count).finish(env);
  });
}

TWITE_JNI(void, ModelState, read)(JNIEnv* env, jclass, jlong state, jstring name, jlong list) {
  guard(env, [&] { check(twite_state_get(from(state), utf8(env, name).c_str(), from(list))); });
}

TWITE_JNI(void, ModelState, write)(JNIEnv* env, jclass, jlong state, jlong list) {
  guard(env, [&] { check(twite_state_set(from(state), from(list))); });
}

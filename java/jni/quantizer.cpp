// Quantizer.
#include <span>

#include "message.h"
#include "settings.h"

using namespace twite::jni;

namespace {

constexpr Setter<twite_quantizer_options> kQuantizerSetters[] = {
    {"mode", calls<twite_quantizer_options_set_mode>},
    {"block size", calls<twite_quantizer_options_set_block_size>},
    {"ranges", calls<twite_quantizer_options_set_ranges>},
    {"reduced range", calls<twite_quantizer_options_set_reduce_range>},
    {"exclude", calls<twite_quantizer_options_exclude>},
};

}  // namespace

TWITE_JNI(jlong, Quantizer, create)
(JNIEnv* env, jclass, jlong model, jobjectArray settings, jlong token) {
  return guard(env, [&] {
    const auto options = own(twite_quantizer_options_create, twite_quantizer_options_destroy);
    apply_settings(env, settings, kQuantizerSetters, options.get());
    twite_quantizer* quantizer = nullptr;
    check(twite_quantizer_create(from(model), options.get(), from(token), &quantizer));
    return to_java(quantizer);
  });
}

TWITE_JNI(void, Quantizer, destroy)(JNIEnv*, jclass, jlong quantizer) {
  twite_quantizer_destroy(from(quantizer));
}

TWITE_JNI(jbyteArray, Quantizer, describe)(JNIEnv* env, jclass, jlong quantizer) {
  return guard(env, [&] {
    const twite_quantizer_layer* const* layers = nullptr;
    size_t count = 0;
    check(twite_quantizer_get_layers(from(quantizer), &layers, &count));
    Message message;
    message.add(count);
    for (const twite_quantizer_layer* layer : std::span(layers, count)) {
      message.add(layer->name).add(layer->op).add(layer->method);
      message.add(twite_dtype_bits(layer->weight_dtype)).add(layer->weight_count);
    }
    return message.finish(env);
  });
}

TWITE_JNI(void, Quantizer, observe)(JNIEnv* env, jclass, jlong quantizer, jlong inputs,
                                    jlong token) {
  guard(env, [&] { check(twite_quantizer_calibrate(from(quantizer), from(inputs), from(token))); });
}

TWITE_JNI(void, Quantizer, write)(JNIEnv* env, jclass, jlong quantizer, jstring path, jlong token) {
  guard(env, [&] {
    check(twite_quantizer_export(from(quantizer), utf8(env, path).c_str(), from(token)));
  });
}

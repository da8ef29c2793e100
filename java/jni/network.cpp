// NetworkBuilder and HeadOptions.
#include "settings.h"

using namespace twite::jni;

namespace {

constexpr Setter<twite_network> kNetworkSetters[] = {
    {"seed", calls<twite_network_set_seed>},
    {"dense", calls<twite_network_add_dense>},
    {"convolution", calls<twite_network_add_convolution>},
    {"max_pool", calls<twite_network_add_max_pool>},
    {"mean_pool", calls<twite_network_add_mean_pool>},
    {"global_max_pool", calls<twite_network_add_global_max_pool>},
    {"global_mean_pool", calls<twite_network_add_global_mean_pool>},
    {"batch_norm", calls<twite_network_add_batch_norm>},
    {"layer_norm", calls<twite_network_add_layer_norm>},
    {"embedding", calls<twite_network_add_embedding>},
    {"dropout", calls<twite_network_add_dropout>},
    {"flatten", calls<twite_network_add_flatten>},
    {"activation", calls<twite_network_add_activation>},
    {"begin_residual", calls<twite_network_begin_residual>},
    {"end_residual", calls<twite_network_end_residual>},
    {"name", calls<twite_network_set_layer_name>},
    {"bias", calls<twite_network_set_layer_bias>},
    {"kernel", calls<twite_network_set_layer_kernel>},
    {"stride", calls<twite_network_set_layer_stride>},
    {"padding", calls<twite_network_set_layer_padding>},
    {"same_padding", calls<twite_network_set_layer_same_padding>},
    {"groups", calls<twite_network_set_layer_groups>},
};

constexpr Setter<twite_head_options> kHeadSetters[] = {
    {"output", calls<twite_head_options_set_output>},
    {"on_top", calls<twite_head_options_set_on_top>},
    {"seed", calls<twite_head_options_set_seed>},
};

}  // namespace

TWITE_JNI(jlong, NetworkBuilder, create)
(JNIEnv* env, jclass, jintArray shape, jobjectArray layers, jlong options) {
  return guard(env, [&] {
    const std::vector<int64_t> axes = sizes(env, shape);
    twite_network* created = nullptr;
    check(twite_network_create(axes.data(), axes.size(), &created));
    const Owned<twite_network> network(created, twite_network_destroy);
    apply_settings(env, layers, kNetworkSetters, created);
    twite_model* model = nullptr;
    check(twite_network_build(created, from(options), &model));
    return to_java(model);
  });
}

TWITE_JNI(jlong, HeadOptions, attach)
(JNIEnv* env, jclass, jlong model, jint classes, jobjectArray settings) {
  return guard(env, [&] {
    const auto options = own(twite_head_options_create, twite_head_options_destroy);
    apply_settings(env, settings, kHeadSetters, options.get());
    twite_model* headed = nullptr;
    check(twite_model_with_head(from(model), classes, options.get(), &headed));
    return to_java(headed);
  });
}

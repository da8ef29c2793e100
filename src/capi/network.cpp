#include "train/network/network.h"

#include <algorithm>

#include "capi/guard.h"
#include "capi/handles.h"

using namespace twite;
using namespace twite::capi;

struct twite_network {
  train::Network network;
  std::vector<size_t> open_blocks;  // Where each begins.
  size_t latest = 0;                // The layer that settings go to.
};

struct twite_head_options {
  train::HeadOptions head;
};

namespace {

using LayerKind = train::Layer::Kind;

void append_layer(twite_network& handle, train::Layer layer) {
  handle.network.layers.push_back(std::move(layer));
  handle.latest = handle.network.layers.size() - 1;
}

twite_status add_layer(twite_network* network, LayerKind kind, int64_t outputs = 0,
                       std::optional<int64_t> kernel = {}) {
  return guard([&] {
    train::Layer layer{.kind = kind, .outputs = outputs};
    if (kernel) layer.kernel = {*kernel};
    append_layer(need(network, "network"), std::move(layer));
  });
}

// No `kinds` means all.
train::Layer& latest_layer(twite_network* network, const char* setting,
                           std::initializer_list<LayerKind> kinds) {
  std::vector<train::Layer>& layers = need(network, "network").network.layers;
  if (layers.empty()) fail(Code::kInvalidArgument, "add a layer before setting its ", setting);
  train::Layer& layer = layers[network->latest];
  if (kinds.size() != 0 && std::ranges::count(kinds, layer.kind) == 0) {
    fail(Code::kInvalidArgument, "the latest layer (", train::kind_name(layer.kind), ") has no ",
         setting);
  }
  return layer;
}

train::Layer& latest_window(twite_network* network, const char* setting) {
  return latest_layer(network, setting,
                      {LayerKind::kConvolution, LayerKind::kMaxPool, LayerKind::kMeanPool});
}

std::vector<int64_t> window_sizes(const int64_t* sizes, size_t count) {
  if (count < 1 || count > 3) {
    fail(Code::kInvalidArgument, "give one size for all axes, or one for each, not ", count);
  }
  return {&need(sizes, "sizes"), sizes + count};
}

}  // namespace

twite_status twite_network_create(const int64_t* shape, size_t rank, twite_network** network) {
  return guard([&] {
    result(network, "network");
    if (rank > kMaxRank) fail_rank(rank);
    auto created = std::make_unique<twite_network>();
    if (rank != 0) created->network.input.assign(&need(shape, "shape"), shape + rank);
    *network = created.release();
  });
}

void twite_network_destroy(twite_network* network) { delete network; }

twite_status twite_network_set_seed(twite_network* network, uint64_t seed) {
  return guard([&] { need(network, "network").network.seed = seed; });
}

twite_status twite_network_build(const twite_network* network, const twite_options* options,
                                 twite_model** model) {
  return guard([&] {
    result(model, "model");
    const twite_options chosen = options == nullptr ? twite_options() : *options;
    Cancellation{chosen.token.get()}.poll();
    ModelSource source = train::build_network(need(network, "network").network, chosen.model);
    *model = std::make_unique<twite_model>(std::move(source), chosen.token.get()).release();
  });
}

twite_status twite_network_add_dense(twite_network* network, int64_t outputs) {
  return add_layer(network, LayerKind::kDense, outputs);
}

twite_status twite_network_add_convolution(twite_network* network, int64_t channels,
                                           int64_t kernel) {
  return add_layer(network, LayerKind::kConvolution, channels, kernel);
}

twite_status twite_network_add_max_pool(twite_network* network, int64_t kernel) {
  return add_layer(network, LayerKind::kMaxPool, 0, kernel);
}

twite_status twite_network_add_mean_pool(twite_network* network, int64_t kernel) {
  return add_layer(network, LayerKind::kMeanPool, 0, kernel);
}

twite_status twite_network_add_global_max_pool(twite_network* network) {
  return add_layer(network, LayerKind::kGlobalMaxPool);
}

twite_status twite_network_add_global_mean_pool(twite_network* network) {
  return add_layer(network, LayerKind::kGlobalMeanPool);
}

twite_status twite_network_add_batch_norm(twite_network* network) {
  return add_layer(network, LayerKind::kBatchNorm);
}

twite_status twite_network_add_layer_norm(twite_network* network) {
  return add_layer(network, LayerKind::kLayerNorm);
}

twite_status twite_network_add_embedding(twite_network* network, int64_t count, int64_t features) {
  return guard([&] {
    append_layer(need(network, "network"),
                 {.kind = LayerKind::kEmbedding, .outputs = features, .ids = count});
  });
}

twite_status twite_network_add_dropout(twite_network* network, double share) {
  return guard([&] {
    append_layer(need(network, "network"), {.kind = LayerKind::kDropout, .share = share});
  });
}

twite_status twite_network_add_flatten(twite_network* network) {
  return add_layer(network, LayerKind::kFlatten);
}

twite_status twite_network_add_activation(twite_network* network, const char* name) {
  return guard([&] {
    train::check_activation(need_text(name, "name"));
    append_layer(need(network, "network"), {.kind = LayerKind::kActivation, .activation = name});
  });
}

twite_status twite_network_begin_residual(twite_network* network) {
  return guard([&] {
    std::vector<size_t>& open = need(network, "network").open_blocks;
    open.reserve(open.size() + 1);  // So that nothing fails once the layer is there.
    append_layer(*network, {.kind = LayerKind::kBeginResidual});
    open.push_back(network->latest);
  });
}

twite_status twite_network_end_residual(twite_network* network) {
  return guard([&] {
    std::vector<size_t>& open = need(network, "network").open_blocks;
    if (open.empty()) fail(Code::kInvalidArgument, "no residual block has been begun");
    append_layer(*network, {.kind = LayerKind::kEndResidual});
    network->latest = open.back();
    open.pop_back();
  });
}

twite_status twite_network_set_layer_name(twite_network* network, const char* name) {
  return guard([&] {
    if (need_text(name, "name").empty()) fail(Code::kInvalidArgument, "a layer's name is empty");
    latest_layer(network, "name", {}).name = name;
  });
}

twite_status twite_network_set_layer_bias(twite_network* network, int32_t bias) {
  return guard([&] {
    latest_layer(network, "bias", {LayerKind::kDense, LayerKind::kConvolution}).bias = bias != 0;
  });
}

twite_status twite_network_set_layer_kernel(twite_network* network, const int64_t* sizes,
                                            size_t count) {
  return guard([&] { latest_window(network, "kernel").kernel = window_sizes(sizes, count); });
}

twite_status twite_network_set_layer_stride(twite_network* network, const int64_t* sizes,
                                            size_t count) {
  return guard([&] { latest_window(network, "stride").stride = window_sizes(sizes, count); });
}

twite_status twite_network_set_layer_padding(twite_network* network, const int64_t* sizes,
                                             size_t count) {
  return guard([&] {
    train::Layer& layer = latest_window(network, "padding");
    layer.padding = window_sizes(sizes, count);
    layer.same_padding = false;
  });
}

twite_status twite_network_set_layer_same_padding(twite_network* network) {
  return guard([&] {
    train::Layer& layer = latest_window(network, "padding");
    layer.padding.clear();
    layer.same_padding = true;
  });
}

twite_status twite_network_set_layer_groups(twite_network* network, int64_t groups) {
  return guard([&] { latest_layer(network, "groups", {LayerKind::kConvolution}).groups = groups; });
}

twite_status twite_head_options_create(twite_head_options** options) {
  return create(options, "options");
}

void twite_head_options_destroy(twite_head_options* options) { delete options; }

twite_status twite_head_options_set_output(twite_head_options* options, const char* name) {
  return guard([&] { need(options, "options").head.output = need_text(name, "name"); });
}

twite_status twite_head_options_set_on_top(twite_head_options* options, int32_t on_top) {
  return guard([&] { need(options, "options").head.on_top = on_top != 0; });
}

twite_status twite_head_options_set_seed(twite_head_options* options, uint64_t seed) {
  return guard([&] { need(options, "options").head.seed = seed; });
}

twite_status twite_model_with_head(const twite_model* model, int64_t classes,
                                   const twite_head_options* options, twite_model** headed) {
  return guard([&] {
    result(headed, "headed");
    const auto open = need(model, "model").keep_open();
    ModelSource source = train::with_head(
        model->model.source(), classes, options == nullptr ? train::HeadOptions() : options->head);
    *headed = std::make_unique<twite_model>(std::move(source)).release();
  });
}

// Models that are made in code. Part of <twite/twite.hpp>.
#ifndef TWITE_CPP_NETWORK_HPP
#define TWITE_CPP_NETWORK_HPP

#include <cstdint>
#include <optional>
#include <string>

#include "../c/network.h"
#include "model.hpp"

namespace twite {
inline namespace v1 {

// A list of layers, from which models are built. See twite_network.
//
//   Network({1, 28, 28}).convolution(8, 3).stride({2}).activation("relu").flatten().dense(10)
class Network {
 public:
  // `shape` is that of one example, without the batch.
  explicit Network(ShapeRef shape, uint64_t seed = 0) : handle_(nullptr, twite_network_destroy) {
    twite_network* network = nullptr;
    detail::check(twite_network_create(shape.data(), shape.size(), &network));
    handle_.reset(network);
    apply(twite_network_set_seed, seed);
  }

  Model build(const Options& options = {}) const {
    twite_model* model = nullptr;
    detail::check(twite_network_build(handle(), detail::make_options(options).get(), &model));
    return Model::adopt(model);
  }

  // Each of these adds a layer.
  Network& dense(int64_t outputs) { return apply(twite_network_add_dense, outputs); }
  Network& convolution(int64_t channels, int64_t size) {
    return apply(twite_network_add_convolution, channels, size);
  }
  Network& max_pool(int64_t size) { return apply(twite_network_add_max_pool, size); }
  Network& mean_pool(int64_t size) { return apply(twite_network_add_mean_pool, size); }
  Network& global_max_pool() { return apply(twite_network_add_global_max_pool); }
  Network& global_mean_pool() { return apply(twite_network_add_global_mean_pool); }
  Network& batch_norm() { return apply(twite_network_add_batch_norm); }
  Network& layer_norm() { return apply(twite_network_add_layer_norm); }
  Network& embedding(int64_t count, int64_t features) {
    return apply(twite_network_add_embedding, count, features);
  }
  Network& dropout(double share) { return apply(twite_network_add_dropout, share); }
  Network& flatten() { return apply(twite_network_add_flatten); }
  Network& activation(const std::string& name) {
    return apply(twite_network_add_activation, detail::c_string(name));
  }
  Network& begin_residual() { return apply(twite_network_begin_residual); }
  Network& end_residual() { return apply(twite_network_end_residual); }

  // Each of these changes the latest layer. Sizes are one for all axes, or one for each.
  Network& named(const std::string& name) {
    return apply(twite_network_set_layer_name, detail::c_string(name));
  }
  Network& bias(bool wanted) { return apply(twite_network_set_layer_bias, wanted ? 1 : 0); }
  Network& kernel(ShapeRef sizes) {
    return apply(twite_network_set_layer_kernel, sizes.data(), sizes.size());
  }
  Network& stride(ShapeRef sizes) {
    return apply(twite_network_set_layer_stride, sizes.data(), sizes.size());
  }
  Network& padding(ShapeRef sizes) {
    return apply(twite_network_set_layer_padding, sizes.data(), sizes.size());
  }
  Network& same_padding() { return apply(twite_network_set_layer_same_padding); }
  Network& groups(int64_t count) { return apply(twite_network_set_layer_groups, count); }

  twite_network* handle() const { return handle_.get(); }

 private:
  template <typename Change, typename... Arguments>
  Network& apply(Change change, Arguments... arguments) {
    detail::check(change(handle(), arguments...));
    return *this;
  }

  detail::Owned<twite_network> handle_;
};

// Each field is that of a twite_head_options function.
struct HeadOptions {
  std::optional<std::string> output;
  bool on_top = false;
  uint64_t seed = 0;
};

// A model in which an untrained layer with `classes` outputs replaces the last one.
inline Model with_head(const Model& model, int64_t classes, const HeadOptions& options = {}) {
  const auto made = detail::create(twite_head_options_create, twite_head_options_destroy);
  if (options.output) {
    detail::check(twite_head_options_set_output(made.get(), detail::c_string(*options.output)));
  }
  detail::check(twite_head_options_set_on_top(made.get(), options.on_top ? 1 : 0));
  detail::check(twite_head_options_set_seed(made.get(), options.seed));
  twite_model* headed = nullptr;
  detail::check(twite_model_with_head(model.handle(), classes, made.get(), &headed));
  return Model::adopt(headed);
}

}  // namespace v1
}  // namespace twite

#endif  // TWITE_CPP_NETWORK_HPP

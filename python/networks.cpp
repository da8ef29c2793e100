// Models that are made in code.

#include <nanobind/stl/vector.h>

#include "native.h"

namespace twite_python {
namespace {

using twite::Network;
using Sizes = std::vector<int64_t>;

// A method of Network, with `Taken` as Python passes it, and without the result for chaining.
template <typename... Taken, typename Method>
auto change(Method method) {
  return [method](Network& network, const Taken&... taken) { (network.*method)(taken...); };
}

auto change_by_name(Network& (Network::*method)(const std::string&)) {
  return [method](Network& network, const nb::str& name) { (network.*method)(from_name(name)); };
}

std::unique_ptr<Model> build(const Network& network, const nb::tuple& loading) {
  const twite::Options options = to_options(loading);
  std::optional<twite::Model> model;
  without_gil([&] { model = network.build(options); });
  return std::make_unique<Model>(std::move(model).value(), nb::object());
}

std::unique_ptr<Model> put_head(Model& body, int64_t classes, const std::optional<nb::str>& output,
                                bool on_top, uint64_t seed) {
  twite::HeadOptions options;
  if (output) options.output = from_name(*output);
  options.on_top = on_top;
  options.seed = seed;
  const nb::object lent = body.lent();
  return std::make_unique<Model>(body.call([&](const twite::Model& model) {
    return twite::with_head(model, classes, options);
  }),
                                 lent);
}

}  // namespace

void define_networks(nb::module_& module) {
  nb::class_<Network>(module, "Network")
      .def(nb::init<const Sizes&, uint64_t>())
      .def("build", &build)
      .def("dense", change<int64_t>(&Network::dense))
      .def("convolution", change<int64_t, int64_t>(&Network::convolution))
      .def("max_pool", change<int64_t>(&Network::max_pool))
      .def("mean_pool", change<int64_t>(&Network::mean_pool))
      .def("global_max_pool", change(&Network::global_max_pool))
      .def("global_mean_pool", change(&Network::global_mean_pool))
      .def("batch_norm", change(&Network::batch_norm))
      .def("layer_norm", change(&Network::layer_norm))
      .def("embedding", change<int64_t, int64_t>(&Network::embedding))
      .def("dropout", change<double>(&Network::dropout))
      .def("flatten", change(&Network::flatten))
      .def("activation", change_by_name(&Network::activation))
      .def("begin_residual", change(&Network::begin_residual))
      .def("end_residual", change(&Network::end_residual))
      .def("named", change_by_name(&Network::named))
      .def("bias", change<bool>(&Network::bias))
      .def("kernel", change<Sizes>(&Network::kernel))
      .def("stride", change<Sizes>(&Network::stride))
      .def("padding", change<Sizes>(&Network::padding))
      .def("same_padding", change(&Network::same_padding))
      .def("groups", change<int64_t>(&Network::groups));

  module.def("with_head", &put_head, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace twite_python

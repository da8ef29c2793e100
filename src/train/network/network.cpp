// A network as a model file that lies in no file.
#include "train/network/network.h"

#include <map>

#include "formats/lowering/expect.h"
#include "runtime/signature.h"
#include "train/network/layers.h"

namespace twite::train {
namespace {

Spec input_of(const Network& network) {
  using lowering::expect;
  expect(!network.layers.empty(), "the network has no layers");
  const bool ids = network.layers[0].kind == Layer::Kind::kEmbedding;
  const std::vector<int64_t>& sizes = network.input;
  const std::string intro = str("the input's shape is ", list(sizes), ", but ");
  expect(ids ? sizes.size() <= 1 : !sizes.empty() && sizes.size() <= 4, intro,
         ids ? "an embedding takes [length], or [] for a single id"
             : "must be [features], [channels, length] or [channels, height, width]");
  constexpr const char* kNames[] = {"depth", "height", "width"};
  std::vector<Spec::Axis> axes{{-1, "batch"}};
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == -1) {
      expect(ids || i > 0, intro, "the features or channels must be fixed; leave out the batch");
      axes.push_back({-1, sizes.size() <= 2 ? "length" : kNames[3 + i - sizes.size()]});
    } else {
      expect(sizes[i] >= 1 && sizes[i] <= kMaxSymbolValue, intro, "each size must be from 1 to ",
             kMaxSymbolValue, ", or -1 if it may change");
      axes.push_back({sizes[i]});
    }
  }
  return {"input", ids ? DType::kI64 : DType::kF32, std::move(axes)};
}

class NetworkFile final : public ModelFile {
 public:
  explicit NetworkFile(const Network& network) : layers_(network.layers) {
    description_.format = "network";
    description_.producer = "Twite";
    description_.made_for_training = true;
    description_.inputs = {input_of(network)};
    const auto start = [&](const std::string& name, NamedWeight::Role role,
                           FunctionRef<ConstantPtr(Draws)> make) {
      ConstantPtr constant = make(Draws(network.seed, description_.weights.size()));
      description_.weights.push_back({name, constant, role});
      description_.parameter_count += static_cast<uint64_t>(constant->count());
      description_.parameter_bytes += byte_size(constant->dtype(), constant->count());
      return weights_[name] = constant;
    };
    const Graph graph = lower({}, start);
    describe_as(graph.type(graph.outputs[0].value),
                description_.outputs.emplace_back(Spec{"output"}));
    std::map<std::string, size_t> counts;
    for (const Layer& layer : layers_) {
      if (layer.kind == Layer::Kind::kEndResidual) continue;
      ++counts[layer.kind == Layer::Kind::kActivation ? layer.activation : kind_name(layer.kind)];
    }
    for (const auto& [name, count] : counts) description_.operators.push_back({name, count});
  }

  const Description& description() const override { return description_; }

  Graph import(const ImportOptions& options) const override {
    return lower(options,
                 [&](const std::string& name, NamedWeight::Role /*role*/,
                     FunctionRef<ConstantPtr(Draws)> /*make*/) { return weights_.at(name); });
  }

 private:
  Graph lower(const ImportOptions& options, WeightOf weight_of) const {
    Builder builder(options.evaluator);
    const Spec& spec = description_.inputs[0];
    const std::optional<Dims> known = options.facts.empty() ? std::nullopt : options.facts[0].shape;
    Shape shape;
    if (known) {
      shape = to_shape(*known);
    } else if (spec.shape) {
      for (const Spec::Axis& axis : *spec.shape) {
        shape.push_back(axis.size < 0 ? builder.add_symbol(axis.name) : axis.size);
      }
    }
    const Value input = builder.add_input(spec.name, {spec.dtype, std::move(shape)});
    builder.add_output("output", add_layers(layers_, input, weight_of));
    return builder.finish();
  }

  std::vector<Layer> layers_;
  std::map<std::string, ConstantPtr> weights_;
  Description description_;
};

}  // namespace

ModelSource build_network(const Network& network, const ModelOptions& options) {
  try {
    return {"the network", std::make_shared<NetworkFile>(network), options};
  } catch (const Failure& failure) {
    if (failure.code() != Code::kInvalidModel) throw;
    fail(Code::kInvalidArgument, failure.what());
  } catch (const SizeTooComplex&) {
    fail(Code::kLimitExceeded, "the network's sizes cannot be worked out; fix those of its input");
  }
}

}  // namespace twite::train

#include "rl/models.h"

#include "passes/rewriter.h"
#include "train/network/network.h"

namespace twite::rl {
namespace {

Spec batch_of(const char* name, int64_t width) {
  return {name, DType::kF32, std::vector<Spec::Axis>{{-1, "batch"}, {width}}};
}

// The body gives each action's advantage and then the state's value. This adds the two up.
class DuelingFile final : public ModelFile {
 public:
  DuelingFile(std::shared_ptr<const ModelFile> body, int64_t actions)
      : body_(std::move(body)), description_(body_->description()), actions_(actions) {
    description_.outputs = {batch_of("output", actions)};
  }

  const Description& description() const override { return description_; }

  Graph import(const ImportOptions& options) const override {
    Builder builder(options.evaluator);
    const auto keep = [](Rewriter&, const Node&, Operands) { return Value(); };
    const PassOptions pass{.evaluator = options.evaluator, .cancellation = options.cancellation};
    const Value both = rewrite_into(builder, body_->import(options), keep, pass)[0];
    const Value advantages = make::slice(both, 1, 0, actions_);
    const Value value = make::slice(both, 1, actions_, 1);
    const Value mean = make::reduce(advantages, Reduction::kMean, {1});
    builder.add_output("output", advantages + (value - mean));
    return builder.finish();
  }

 private:
  std::shared_ptr<const ModelFile> body_;
  Description description_;
  int64_t actions_;
};

class LookupFile final : public ModelFile {
 public:
  LookupFile(const ConstantPtr& keys, const ConstantPtr& values) {
    description_.format = "table";
    description_.producer = "Twite";
    description_.inputs = {batch_of("input", keys->shape()[1])};
    description_.outputs = {batch_of("output", values->shape()[1])};
    description_.weights = {{"observations", keys, NamedWeight::Role::kConstant},
                            {"values", values}};
    description_.parameter_count = static_cast<uint64_t>(keys->count() + values->count());
    description_.parameter_bytes = description_.parameter_count * sizeof(float);
  }

  const Description& description() const override { return description_; }

  Graph import(const ImportOptions& options) const override {
    Builder builder(options.evaluator);
    const auto weight = [&](size_t index) {
      const NamedWeight& named = description_.weights[index];
      return builder.add_constant(named.constant, named.name);
    };
    const bool known = !options.facts.empty() && options.facts[0].shape;
    const Shape shape =
        known ? to_shape(*options.facts[0].shape)
              : Shape{builder.add_symbol("batch"), description_.weights[0].constant->shape()[1]};
    const Value input = builder.add_input("input", {DType::kF32, shape});
    const Value gaps = make::map(make::unsqueeze(input, {1}) - weight(0), UnaryFn::kAbs);
    const Value distance = make::squeeze(make::reduce(gaps, Reduction::kSum, {2}), {2});
    const Value found = make::binary(BinaryFn::kEqual, distance, make::scalar_like(distance, 0));
    builder.add_output("output", make::matmul(make::cast(found, DType::kF32), weight(1)));
    return builder.finish();
  }

 private:
  Description description_;
};

}  // namespace

ModelSource own_network(const Spaces& spaces, const Options& options) {
  using Layer = train::Layer;
  train::Network network{.input = {spaces.observation_size}, .seed = options.seed};
  for (const int64_t size : options.hidden) {
    network.layers.push_back({.kind = Layer::Kind::kDense, .outputs = size});
    if (options.layer_norm) network.layers.push_back({.kind = Layer::Kind::kLayerNorm});
    network.layers.push_back({.kind = Layer::Kind::kActivation, .activation = "relu"});
  }
  const int64_t outputs = spaces.actions + (options.dueling ? 1 : 0);
  network.layers.push_back({.kind = Layer::Kind::kDense, .outputs = outputs});
  ModelSource source =
      train::build_network(network, {.threads = static_cast<int>(options.threads)});
  if (options.dueling) source.file = std::make_shared<DuelingFile>(source.file, spaces.actions);
  return source;
}

ModelSource lookup_model(Tensor keys, Tensor values) {
  return {"the table",
          std::make_shared<LookupFile>(constant_from(std::move(keys)),
                                       constant_from(std::move(values))),
          {}};
}

}  // namespace twite::rl

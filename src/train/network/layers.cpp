#include "train/network/layers.h"

#include <limits>
#include <map>
#include <set>

#include "base/checked.h"
#include "formats/lowering/expect.h"
#include "graph/make.h"
#include "train/network/first_weights.h"

namespace twite::train {
namespace {

using lowering::expect;

constexpr float kNormEpsilon = 1e-5F;

struct Activation {
  const char* name;
  std::variant<Unary, op::Softmax> function;
};

constexpr Activation kActivations[] = {
    {"relu", Unary{UnaryFn::kClamp, 0, std::numeric_limits<float>::infinity()}},
    {"relu6", Unary{UnaryFn::kClamp, 0, 6}},
    {"leaky_relu", Unary{UnaryFn::kLeakyRelu, 0.01F}},
    {"elu", Unary{UnaryFn::kElu, 1}},
    {"gelu", Unary{UnaryFn::kGelu}},
    {"silu", Unary{UnaryFn::kSilu}},
    {"hard_swish", Unary{UnaryFn::kHardSwish, 1.0F / 6, 0.5F}},
    {"sigmoid", Unary{UnaryFn::kSigmoid}},
    {"tanh", Unary{UnaryFn::kTanh}},
    {"softplus", Unary{UnaryFn::kSoftplus}},
    {"softmax", op::Softmax{}},
    {"log_softmax", op::Softmax{.log = true}},
};

const Activation& activation_named(std::string_view name) {
  std::vector<const char*> names;
  for (const Activation& activation : kActivations) {
    if (name == activation.name) return activation;
    names.push_back(activation.name);
  }
  fail(Code::kInvalidArgument, "there is no activation ", quote(name), "; there are ",
       join(names, ", "));
}

struct LayerWords {
  const char* kind;
  const char* stem;  // Of its default name.
};

// By Layer::Kind.
constexpr LayerWords kLayerWords[] = {
    {"dense", "dense"},       {"convolution", "conv"},     {"max pool", "pool"},
    {"mean pool", "pool"},    {"global max pool", "pool"}, {"global mean pool", "pool"},
    {"batch norm", "norm"},   {"layer norm", "norm"},      {"embedding", "embedding"},
    {"dropout", "dropout"},   {"flatten", "flatten"},      {"activation", "activation"},
    {"residual", "residual"}, {"residual", "residual"},
};
static_assert(std::size(kLayerWords) == static_cast<size_t>(Layer::Kind::kEndResidual) + 1);

void expect_size(int64_t size, const char* what, int64_t least = 1) {
  expect(size >= least && size <= kMaxSymbolValue, "its ", what, " is ", size,
         ", but must be from ", least, " to ", kMaxSymbolValue);
}

Dims for_each_axis(const std::vector<int64_t>& sizes, int axes, const char* what, int64_t least) {
  expect(sizes.size() == 1 || std::ssize(sizes) == axes, "its ", what, " is ", list(sizes),
         "; give one size", axes == 1 ? "" : str(", or ", axes));
  for (const int64_t size : sizes) expect_size(size, what, least);
  return sizes.size() == 1 ? Dims::filled(axes, sizes[0]) : Dims(sizes);
}

class LayerStack {
 public:
  LayerStack(Value input, WeightOf weight_of)
      : builder_(input.builder()), weight_of_(weight_of), x_(input) {}

  Value run(std::span<const Layer> layers) {
    for (const Layer& layer : layers) {
      const bool ends = layer.kind == Layer::Kind::kEndResidual;
      expect(!ends || !blocks_.empty(), "a residual block is ended that was never begun");
      name_ = ends ? blocks_.back().name : new_name(layer);
      builder_.set_origin(std::make_shared<Origin>(name_, kind_name(layer.kind)));
      const Shape shape = ends ? blocks_.back().start.shape() : x_.shape();
      const auto describe = [&] {
        return str("layer ", quote(name_), " (", kind_name(layer.kind), "), which gets ",
                   list(shape));
      };
      x_ = in_context(describe, [&] { return apply(layer); });
    }
    if (!blocks_.empty()) {
      fail(Code::kInvalidModel, "the residual block ", quote(blocks_.back().name),
           " is never ended");
    }
    return x_;
  }

 private:
  struct Block {
    std::string name;
    Value start;
    Dims stride;  // Of its layers together.
  };

  std::string new_name(const Layer& layer) {
    const char* stem = kLayerWords[static_cast<size_t>(layer.kind)].stem;
    const int number = ++counts_[stem];
    std::string name = layer.name.empty() ? str(stem, number) : layer.name;
    expect(printable(name) == name && !(name + '.').starts_with("twite."),
           "a layer cannot be named ", quote(name));
    expect(names_.insert(name).second, "two layers are named ", quote(name));
    return name;
  }

  Value apply(const Layer& layer) {
    using enum Layer::Kind;
    switch (layer.kind) {
      case kDense:
        return dense(layer);
      case kConvolution:
        return convolve(x_, layer, window_of(layer));
      case kMaxPool:
        return pool(layer, op::Pool::Kind::kMax);
      case kMeanPool:
        return pool(layer, op::Pool::Kind::kMeanWithPadding);
      case kGlobalMaxPool:
        return pool_all(Reduction::kMax);
      case kGlobalMeanPool:
        return pool_all(Reduction::kMean);
      case kBatchNorm:
        return batch_norm();
      case kLayerNorm:
        return layer_norm();
      case kEmbedding:
        return embed(layer);
      case kDropout:
        return drop(layer.share);
      case kFlatten:
        return flatten();
      case kActivation:
        return activate(layer.activation);
      case kBeginResidual:
        return begin_block();
      case kEndResidual:
        return end_block();
    }
    fail(Code::kInternal, "a layer of no kind");
  }

  // ---- Layout. Channels are axis 1, as in PyTorch, except after an embedding.

  int channel_axis(Value x) const { return embedded_ ? x.rank() - 1 : 1; }
  int64_t channels(Value x) const {
    return builder_.constant_size(x.size(channel_axis(x)), "the number of channels");
  }
  Value to_last(Value x) const { return make::move_axis(x, channel_axis(x), -1); }
  Value from_last(Value x) const { return make::move_axis(x, -1, channel_axis(x)); }

  int position_axes() const {
    expect(x_.rank() >= 3 && x_.rank() <= 5,
           "it needs [batch, channels, length] or [batch, channels, height, width]");
    return x_.rank() - 2;
  }

  // ---- Weights

  Value weight(const char* part, FunctionRef<ConstantPtr(Draws)> make,
               NamedWeight::Role role = NamedWeight::Role::kParameter) {
    const std::string name = str(name_, '.', part);
    return builder_.add_constant(weight_of_(name, role, make), name);
  }

  Value uniform(const char* part, const Dims& shape, int64_t inputs) {
    return weight(part, [&](Draws draws) { return uniform_weight(shape, inputs, draws); });
  }

  Value for_each_channel(const char* part, float value,
                         NamedWeight::Role role = NamedWeight::Role::kParameter) {
    const auto make = [&](Draws /*draws*/) { return filled_weight({channels(x_)}, value); };
    return weight(part, make, role);
  }

  // ---- Layers

  Value dense(const Layer& layer) {
    expect(channel_axis(x_) == x_.rank() - 1,
           "it needs [batch, features]; put a flatten or a global pool before it");
    return multiply(x_, layer);
  }

  Value multiply(Value x, const Layer& layer) {
    expect_size(layer.outputs, "number of outputs");
    const int64_t inputs = channels(x);
    const Value weights = uniform("weight", {layer.outputs, inputs}, inputs);
    const Value y = builder_.add(op::MatMul{.transpose_b = true}, {x, weights});
    return layer.bias ? y + uniform("bias", {layer.outputs}, inputs) : y;
  }

  // Also notes its stride in the open blocks.
  Window window_of(const Layer& layer) {
    const int axes = position_axes();
    const bool pools = layer.kind != Layer::Kind::kConvolution;
    Window window{.kernel = for_each_axis(layer.kernel, axes, "kernel", 1)};
    window.dilation = Dims::filled(axes, 1);
    window.stride = pools ? window.kernel : window.dilation;
    if (!layer.stride.empty()) window.stride = for_each_axis(layer.stride, axes, "stride", 1);
    const Dims padding = layer.padding.empty() ? Dims::filled(axes, 0)
                                               : for_each_axis(layer.padding, axes, "padding", 0);
    for (int axis = 0; axis < axes; ++axis) {
      const int64_t kernel = window.kernel[axis];
      const int64_t before = layer.same_padding ? (kernel - 1) / 2 : padding[axis];
      const int64_t after = layer.same_padding ? kernel / 2 : padding[axis];
      expect(!pools || after <= kernel / 2, "its padding ", padding,
             " is more than half of its kernel ", window.kernel);
      const Size padded = x_.size(axis + (embedded_ ? 1 : 2)) + before + after;
      expect(prove_at_most(kernel, padded) != false, "its kernel ", window.kernel,
             " is larger than that; use a smaller kernel, padding, or a larger input");
      builder_.require_at_most(kernel, padded, "the input is smaller than the kernel");
      window.pad_begin.emplace_back(before);
      window.pad_end.emplace_back(after);
      for (Block& block : blocks_) {
        block.stride[axis] = checked_mul(block.stride[axis], window.stride[axis]);
      }
    }
    return window;
  }

  Value convolve(Value x, const Layer& layer, const Window& window) {
    expect_size(layer.outputs, "number of channels");
    expect_size(layer.groups, "number of groups");
    expect(channels(x) % layer.groups == 0 && layer.outputs % layer.groups == 0, "its ",
           layer.groups, " groups must divide both the ", channels(x),
           " channels that it gets and the ", layer.outputs, " that it gives");
    Dims shape{layer.outputs, channels(x) / layer.groups};
    for (const int64_t size : window.kernel) shape.push_back(size);
    const int64_t inputs = element_count(shape, 1, shape.size());
    std::vector<Value> operands{to_last(x), uniform("weight", shape, inputs)};
    if (layer.bias) operands.push_back(uniform("bias", {layer.outputs}, inputs));
    return from_last(builder_.add(op::Conv{window, layer.groups, {.bias = layer.bias}}, operands));
  }

  Value pool(const Layer& layer, op::Pool::Kind kind) {
    return from_last(builder_.add(op::Pool{kind, window_of(layer)}, {to_last(x_)}));
  }

  Value pool_all(Reduction reduction) const {
    Dims axes = Dims::range(position_axes());
    for (int64_t& axis : axes) axis += embedded_ ? 1 : 2;
    return make::squeeze(make::reduce(x_, reduction, axes), axes);
  }

  Value batch_norm() {
    constexpr auto kStatistic = NamedWeight::Role::kStatistic;
    return builder_.add(op::BatchNorm{channel_axis(x_), kNormEpsilon},
                        {x_, for_each_channel("weight", 1), for_each_channel("bias", 0),
                         for_each_channel("running_mean", 0, kStatistic),
                         for_each_channel("running_var", 1, kStatistic)});
  }

  Value layer_norm() {
    const Value y = builder_.add(op::Normalize{{x_.rank() - 1}, kNormEpsilon}, {to_last(x_)});
    const Value scaled = y * for_each_channel("weight", 1);
    return from_last(scaled + for_each_channel("bias", 0));
  }

  Value embed(const Layer& layer) {
    expect(!is_float(x_.dtype()), "it takes ids, so it must be the first layer");
    expect_size(layer.ids, "number of ids");
    expect_size(layer.outputs, "number of features");
    const Dims shape{layer.ids, layer.outputs};
    const Value table = weight("weight", [&](Draws draws) { return normal_weight(shape, draws); });
    embedded_ = true;
    return builder_.add(op::Gather{.from_end = false}, {table, x_});
  }

  Value drop(double share) {
    expect(share >= 0 && share < 1, "its share is ", share, ", but must be at least 0 and below 1");
    return builder_.add(op::Dropout{static_cast<float>(share)}, {x_});
  }

  Value flatten() const {
    const Shape shape = x_.shape();
    const Size features = product(std::span(shape).subspan(1));
    expect(features.is_constant(),
           "it needs fixed sizes; fix those of the input, or use a global pool in its place");
    return make::reshape(x_, {shape[0], features});
  }

  Value activate(std::string_view name) {
    const auto& function = activation_named(name).function;
    if (const auto* unary = std::get_if<Unary>(&function)) {
      return builder_.add(op::Map{*unary}, {x_});
    }
    return builder_.add(op::Softmax{channel_axis(x_), std::get<op::Softmax>(function).log}, {x_});
  }

  Value begin_block() {
    blocks_.push_back({name_, x_, Dims::filled(x_.rank() - 2, 1)});
    return x_;
  }

  Value end_block() {
    const Block block = std::move(blocks_.back());
    blocks_.pop_back();
    const auto expect_fit = [&](bool fits, const char* advice) {
      expect(fits, "its layers give ", list(x_.shape()), ", to which that cannot be added; ",
             advice);
    };
    expect_fit(x_.rank() == block.start.rank(), "flatten or pool globally after the block");
    const int axes = block.stride.size();
    const Dims ones = Dims::filled(axes, 1);
    const Layer projection{.outputs = channels(x_)};
    Value shortcut = block.start;
    if (channels(shortcut) != projection.outputs || block.stride != ones) {
      const Shape none(static_cast<size_t>(axes), 0);
      shortcut = axes == 0 ? multiply(shortcut, projection)
                           : convolve(shortcut, projection, {ones, block.stride, ones, none, none});
    }
    for (int axis = 1; axis < x_.rank(); ++axis) {
      expect_fit(prove_equal(shortcut.size(axis), x_.size(axis)) != false,
                 "give its convolutions and pools same padding");
      builder_.require_equal(shortcut.size(axis), x_.size(axis),
                             "the block's result and its input differ in size");
    }
    return x_ + make::reshape(shortcut, x_.shape());
  }

  Builder& builder_;
  WeightOf weight_of_;
  Value x_;
  bool embedded_ = false;
  std::string name_;  // Of the layer at hand.
  std::vector<Block> blocks_;
  std::map<std::string_view, int> counts_;
  std::set<std::string> names_;
};

}  // namespace

const char* kind_name(Layer::Kind kind) { return kLayerWords[static_cast<size_t>(kind)].kind; }

void check_activation(std::string_view name) { activation_named(name); }

Value add_layers(std::span<const Layer> layers, Value input, WeightOf weight_of) {
  return LayerStack(input, weight_of).run(layers);
}

}  // namespace twite::train

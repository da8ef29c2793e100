// A new head, as a model file that wraps another.
#include <set>

#include "backends/reference/reference.h"
#include "base/error.h"
#include "base/limits.h"
#include "runtime/signature.h"
#include "runtime/variants.h"
#include "train/network/first_weights.h"
#include "train/network/layers.h"
#include "train/network/tail.h"

namespace twite::train {
namespace {

// A head starts with all classes about equally likely. Trained features are large, and a few
// examples never undo the opinions that weights of the usual size would have about them.
constexpr double kHeadGain = 0.01;

// The names of the constants in a graph and its regions.
std::set<std::string> constant_names(const Graph& graph) {
  std::set<std::string> names;
  for (std::vector<const Graph*> pending{&graph}; !pending.empty();) {
    const Graph& next = *pending.back();
    pending.pop_back();
    for (const ValueInfo& info : next.values) {
      if (info.constant) names.insert(info.name);
    }
    for (Node node : next.nodes) {
      for (const auto* region : regions_of(node.op)) pending.push_back(region->get());
    }
  }
  return names;
}

size_t output_index(const Description& description, const std::string& name) {
  const Spec* named = find_spec(description.outputs, name);
  std::vector<std::string> names;
  for (const Spec& output : description.outputs) {
    if (name.empty() || &output == named) return names.size();
    names.push_back(quote(output.name));
  }
  fail(Code::kInvalidArgument, "the model has no output ", quote(name), "; it has ",
       names.empty() ? "none" : join(names, ", "));
}

// For a model that cannot be imported without its inputs' sizes. The head depends on none of them.
std::vector<InputFacts> likely_sizes(const Description& description) {
  constexpr int64_t kLikelySize = 224;
  std::vector<InputFacts> facts;
  for (const Spec& input : description.inputs) {
    if (input.optional) continue;
    std::optional<Dims>& shape = facts.emplace_back().shape;
    if (!input.shape) continue;
    shape.emplace();
    for (const Spec::Axis& axis : *input.shape) {
      const int64_t likely = std::max(shape->empty() ? 1 : kLikelySize, axis.range.low);
      shape->push_back(axis.size >= 0 ? axis.size : std::min(likely, axis.range.high));
    }
  }
  facts.resize(facts.size() + description.states.size());
  return facts;
}

Value real_features(Value integers, const Quantization& how) {
  Builder& builder = integers.builder();
  Dims shape = Dims::filled(integers.rank(), 1);
  const int axis = how.scales.size() == 1 ? 0 : make::axis_in(how.axis, integers.rank());
  if (how.scales.size() != 1) shape[axis] = std::ssize(how.scales);
  const std::vector<double> scales(how.scales.begin(), how.scales.end());
  const std::vector<int64_t> zeros(how.zero_points.begin(), how.zero_points.end());
  return builder.add(
      op::Dequantize{axis},
      {integers, make::constant(builder, Tensor::from_floats(DType::kF32, shape, scales)),
       make::constant(builder, Tensor::from_ints(integers.dtype(), shape, zeros))});
}

// The mean over positions. A text model's padding takes no part, so that it changes nothing.
Value pooled_features(Value x, const Rewriter& copy) {
  if (x.rank() <= 2) return make::with_rank(x, 2);
  if (x.rank() > 3) {
    Dims axes = Dims::range(x.rank() - 2);
    for (int64_t& axis : axes) axis += 2;
    return make::squeeze(make::reduce(x, Reduction::kMean, axes), axes);
  }
  for (const Port& port : copy.source().inputs) {
    const Value mask = copy.mapped(port.value);
    if (!port.name.ends_with("attention_mask") || mask.rank() != 2) continue;
    const Value kept = make::unsqueeze(make::cast(mask, DType::kF32), {2});
    const Value count = make::reduce(kept, Reduction::kSum, {1});
    const Value sum = make::reduce(x * kept, Reduction::kSum, {1});
    return make::squeeze(sum / make::binary(BinaryFn::kMax, count, make::scalar_like(x, 1)), {1});
  }
  return make::squeeze(make::reduce(x, Reduction::kMean, {1}), {1});
}

class HeadedFile final : public ModelFile {
 public:
  HeadedFile(std::shared_ptr<const ModelFile> body, int64_t classes, const HeadOptions& options)
      : body_(std::move(body)),
        description_(body_->description()),
        output_(output_index(description_, options.output)),
        on_top_(options.on_top),
        classes_(classes) {
    ImportOptions trial{.evaluator = evaluate_node};
    std::optional<Graph> before = try_import(*body_, trial);
    if (!before) {
      trial.facts = likely_sizes(description_);
      before = try_import(*body_, trial);
    }
    if (!before) {
      fail(Code::kUnsupported,
           "which layers it has depends on its inputs, so no head can be put on it; ",
           "export it with fixed shapes and settings");
    }
    const Graph after = attach(*before, trial, [&](const Dims& shape, int64_t inputs) {
      weight_.constant = uniform_weight(shape, inputs, Draws(options.seed, 0), kHeadGain);
      bias_.constant = uniform_weight({classes}, inputs, Draws(options.seed, 1), kHeadGain);
    });
    Spec output{after.outputs[0].name};
    describe_as(after.type(after.outputs[0].value), output);
    if (!trial.facts.empty()) output.shape.reset();
    description_.outputs = {std::move(output)};
    list_weights(constant_names(*before), constant_names(after));
  }

  const Description& description() const override { return description_; }

  Graph import(const ImportOptions& options) const override {
    return attach(body_->import(options), options, [&](const Dims& shape, int64_t /*inputs*/) {
      if (shape == weight_.constant->shape()) return;
      fail(Code::kInvalidModel, "the head's weight is ", weight_.constant->shape(),
           ", but these inputs need ", shape);
    });
  }

 private:
  // Sees to it that the head's weight has this shape.
  using Prepare = FunctionRef<void(const Dims& shape, int64_t inputs)>;

  Graph attach(const Graph& graph, const ImportOptions& options, Prepare prepare) const {
    Builder builder(options.evaluator);
    const PassOptions pass{.evaluator = options.evaluator, .cancellation = options.cancellation};
    Rewriter copy(graph, builder, pass);
    const std::vector<Value> outputs =
        copy.copy_all([](Rewriter&, const Node&, Operands) { return Value(); });
    builder.stop_inheriting();
    builder.set_origin(std::make_shared<Origin>("head", "head"));
    const Port& port = graph.outputs[output_];
    const auto describe = [&] { return str("output ", quote(port.name)); };
    builder.add_output(port.name, in_context(describe, [&] {
                         return on_top_ ? on_top_of(outputs[output_], copy, prepare)
                                        : in_place_of(find_tail(graph, port.value), copy, prepare);
                       }));
    for (size_t i = outputs.size() - description_.states.size(); i < outputs.size(); ++i) {
      builder.add_output(graph.outputs[i].name, outputs[i]);
    }
    return builder.finish();
  }

  Value on_top_of(Value output, const Rewriter& copy, Prepare prepare) const {
    if (const auto& how = body_->description().outputs[output_].quantization) {
      output = real_features(output, *how);
    }
    if (!is_float(output.dtype()) || output.rank() == 0) {
      fail(Code::kUnsupported, "it is ", output.type(), ", and a head needs float features");
    }
    return product(op::MatMul{}, pooled_features(make::cast(output, DType::kF32), copy), prepare);
  }

  Value in_place_of(const Tail& tail, const Rewriter& copy, Prepare prepare) const {
    const Value x = make::cast(copy.mapped(tail.layer->inputs[0]), DType::kF32);
    return repeat_tail(tail, copy, product(tail.layer->op, x, prepare));
  }

  // A layer like `old`, with the head's weights.
  Value product(const Op& old, Value x, Prepare prepare) const {
    if (const auto* matmul = std::get_if<op::MatMul>(&old); matmul && matmul->transpose_a) {
      x = make::move_axis(x, -1, -2);
    }
    const int64_t features = x.size(-1).constant().value_or(0);
    if (features == 0) {
      fail(Code::kUnsupported, "a head needs a fixed number of features, but would get ", x.type());
    }
    Op op = op::MatMul{.transpose_b = true};
    Dims shape{classes_, features};
    Dims kernel;
    if (const auto* conv = std::get_if<op::Conv>(&old)) {
      op = op::Conv{conv->window};
      kernel = conv->window.kernel;
    } else if (const auto* transposed = std::get_if<op::ConvTranspose>(&old)) {
      op = op::ConvTranspose{transposed->window};
      kernel = transposed->window.kernel;
      shape = {features, classes_};
    }
    for (const int64_t size : kernel) shape.push_back(size);
    prepare(shape, element_count(shape) / classes_);
    Builder& builder = x.builder();
    const Value y = builder.add(op, {x, builder.add_constant(weight_.constant, weight_.name)});
    return y + builder.add_constant(bias_.constant, bias_.name);
  }

  void list_weights(const std::set<std::string>& before, std::set<std::string> taken) {
    std::erase_if(description_.weights, [&](const NamedWeight& weight) {
      if (!before.contains(weight.name) || taken.contains(weight.name)) return false;
      const Constant& gone = *weight.constant;
      description_.parameter_count -= static_cast<uint64_t>(gone.count());
      description_.parameter_bytes -= byte_size(gone.dtype(), gone.count());
      return true;
    });
    for (const NamedWeight& weight : description_.weights) taken.insert(weight.name);
    for (const OwnState& state : description_.states) taken.insert(state.name);
    std::string stem = "head";
    for (int number = 2; taken.contains(stem + ".weight") || taken.contains(stem + ".bias");) {
      stem = str("head", number++);
    }
    weight_.name = stem + ".weight";
    bias_.name = stem + ".bias";
    for (const NamedWeight* weight : {&weight_, &bias_}) {
      description_.weights.push_back(*weight);
      description_.parameter_count += static_cast<uint64_t>(weight->constant->count());
      description_.parameter_bytes += byte_size(DType::kF32, weight->constant->count());
    }
  }

  std::shared_ptr<const ModelFile> body_;
  Description description_;
  size_t output_;  // The body's.
  bool on_top_;
  int64_t classes_;
  NamedWeight weight_;
  NamedWeight bias_;
};

}  // namespace

ModelSource with_head(const ModelSource& model, int64_t classes, const HeadOptions& options) {
  if (classes < 1 || classes > kMaxSymbolValue) {
    fail(Code::kInvalidArgument, "a head has from 1 to ", kMaxSymbolValue, " classes, not ",
         classes);
  }
  ModelSource headed = model;
  if (++headed.heads > limit_on(LimitKind::kNesting)) {
    fail(Code::kLimitExceeded, "it has been given ", model.heads, " heads in a row, which is the ",
         "limit \"nesting\"; export it, and put the next on the exported file");
  }
  headed.file =
      in_context([&] { return model.name; },
                 [&] { return std::make_shared<HeadedFile>(model.file, classes, options); });
  return headed;
}

}  // namespace twite::train

#include "formats/caffe2/caffe2_file.h"

#include "formats/caffe2/ports.h"
#include "formats/caffe2/survey.h"
#include "formats/caffe2/walk.h"
#include "formats/lowering/expect.h"
#include "formats/lowering/obstacles.h"
#include "formats/recognize.h"
#include "graph/make.h"

namespace twite::caffe2 {
namespace {

constexpr const char* kPassBoth = "pass both files, or the folder that holds them";

Shape likeliest_shape(Builder& builder, const Spec& spec, std::optional<Size>& batch) {
  if (!spec.shape) throw MissingFacts{.sizes = true};
  Shape shape;
  for (const Spec::Axis& axis : *spec.shape) {
    if (axis.name == "batch") {
      if (!batch) batch = builder.add_symbol(axis.name);
      shape.push_back(*batch);
    } else {
      shape.push_back(axis.size < 0 ? builder.add_symbol(printable(axis.name)) : axis.size);
    }
  }
  return shape;
}

class Caffe2File final : public ModelFile {
 public:
  Caffe2File(Net init, bool has_init, Net predict)
      : init_(std::move(init)),
        predict_(std::move(predict)),
        program_(link(has_init ? &init_ : nullptr, predict_)) {
    const bool lacks_weights = !program_.missing_weight.empty();
    lowering::expect(!has_init || !lacks_weights, "the init net lacks the weight ",
                     quote(program_.missing_weight), "; check that the two nets belong together");
    description_.format = "caffe2";
    description_.format_version = has_init        ? "init and predict nets"
                                  : lacks_weights ? "a predict net whose init net is missing"
                                                  : "a predict net";
    if (!predict_.name.empty()) description_.metadata.emplace_back("name", predict_.name);
    list_operators(program_, description_);
    list_weights(program_, description_);
    shapes_are_sure_ = describe_ports(program_, description_);
  }

  const Description& description() const override { return description_; }

  Graph import(const ImportOptions& options) const override {
    refuse_if_unfit();
    try {
      return build(options);
    } catch (const Failure& failure) {
      // The shapes may be at fault, and a call's own will tell.
      if (shapes_are_sure_ || !options.facts.empty() || failure.code() != Code::kInvalidModel)
        throw;
      throw MissingFacts{.sizes = true};
    }
  }

 private:
  void refuse_if_unfit() const {
    if (program_.missing_weight.empty()) {
      if (!program_.obstacles.empty()) lowering::fail_with_obstacles(program_.obstacles);
      return;
    }
    const std::string lack =
        str("it is a Caffe2 predict net, and its init net is missing, which has weights such as ",
            quote(program_.missing_weight), "; ", kPassBoth);
    if (program_.obstacles.empty()) fail(Code::kInvalidModel, lack);
    in_context([&] { return lack + "; besides"; },
               [&] { lowering::fail_with_obstacles(program_.obstacles); });
  }

  Graph build(const ImportOptions& options) const {
    Builder builder(options.evaluator);
    std::optional<Size> batch;
    std::vector<Value> inputs;
    for (size_t i = 0; i < program_.inputs.size(); ++i) {
      const Spec& spec = description_.inputs[i];
      InputFacts facts = options.facts.empty() ? InputFacts() : options.facts.at(i);
      if (facts.value) facts.shape = facts.value->shape();
      const Value input = builder.add_input(
          spec.name, {spec.dtype, facts.shape ? to_shape(*facts.shape)
                                              : likeliest_shape(builder, spec, batch)});
      inputs.push_back(facts.value ? make::constant(builder, *facts.value) : input);
    }
    const std::vector<Value> results =
        lower_program(program_, builder, inputs, options.cancellation);
    for (size_t i = 0; i < results.size(); ++i) {
      builder.add_output(description_.outputs[i].name, results[i]);
    }
    return builder.finish();
  }

  Net init_;
  Net predict_;
  Program program_;
  Description description_;
  bool shapes_are_sure_ = true;
};

Net parse_half(const SourcePtr& source, const Cancellation& cancellation) {
  lowering::expect(recognize(source, cancellation) == Format::kCaffe2, source->description(),
                   " is no Caffe2 net, but a whole model of another format; open it alone");
  return in_context([&] { return source->description(); },
                    [&] { return parse_net(source, cancellation); });
}

}  // namespace

std::unique_ptr<ModelFile> open(const SourcePtr& source, const Cancellation& cancellation) {
  Net net = parse_net(source, cancellation);
  lowering::expect(takes_input(net),
                   "it is a Caffe2 init net, which holds only weights, and its predict net is "
                   "missing; ",
                   kPassBoth);
  return std::make_unique<Caffe2File>(Net(), false, std::move(net));
}

std::unique_ptr<ModelFile> open_pair(const SourcePtr& first, const SourcePtr& second,
                                     const Cancellation& cancellation) {
  Net init = parse_half(first, cancellation);
  Net predict = parse_half(second, cancellation);
  const bool swapped = takes_input(init);
  lowering::expect(swapped != takes_input(predict), "both are ", swapped ? "predict" : "init",
                   " nets, and the ", swapped ? "init" : "predict", " net is missing");
  if (swapped) std::swap(init, predict);
  return std::make_unique<Caffe2File>(std::move(init), true, std::move(predict));
}

}  // namespace twite::caffe2

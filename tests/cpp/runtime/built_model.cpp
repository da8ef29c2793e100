#include "runtime/built_model.h"

#include <cstring>
#include <map>

#include "base/text.h"
#include "support/allocations.h"

namespace twite::test {
namespace {

class BuiltFile final : public ModelFile {
 public:
  BuiltFile(std::vector<Spec> inputs, size_t outputs, Build build, std::atomic<int>& imports,
            std::vector<OwnState> states)
      : build_(std::move(build)), imports_(imports) {
    description_.inputs = std::move(inputs);
    description_.states = std::move(states);
    for (size_t i = 0; i < outputs; ++i) description_.outputs.push_back({str('y', i)});
  }

  const Description& description() const override { return description_; }

  Graph import(const ImportOptions& options) const override {
    ++imports_;
    Builder builder(options.evaluator);
    std::map<std::string, Size> symbols;
    Values inputs;
    for (const Spec& spec : description_.inputs) {
      if (spec.optional) continue;
      const InputFacts facts = options.facts.empty() ? InputFacts() : options.facts[inputs.size()];
      const Shape shape = facts.shape ? to_shape(*facts.shape) : declare(spec, builder, symbols);
      const Value input = builder.add_input(spec.name, {spec.dtype, shape});
      inputs.push_back(facts.value ? make::constant(builder, *facts.value) : input);
    }
    for (const OwnState& own : description_.states) {
      const Type type = own.initial ? Type{own.initial->dtype(), to_shape(own.initial->shape())}
                                    : Type{DType::kI64, {2}};
      inputs.push_back(builder.add_input(own.name, type));
    }
    builder.set_origin(std::make_shared<const Origin>(Origin{"the_node", "Test"}));
    size_t index = 0;
    for (const Value output : build_(builder, inputs)) {
      builder.add_output(str('y', index++), output);
    }
    return builder.finish();
  }

 private:
  static Shape declare(const Spec& spec, Builder& builder, std::map<std::string, Size>& symbols) {
    Shape shape;
    for (const Spec::Axis& axis : spec.shape.value_or(std::vector<Spec::Axis>())) {
      if (axis.size < 0 && !symbols.contains(axis.name)) {
        symbols[axis.name] = builder.add_symbol(axis.name);
      }
      shape.push_back(axis.size < 0 ? symbols[axis.name] : axis.size);
    }
    return shape;
  }

  Description description_;
  Build build_;
  std::atomic<int>& imports_;
};

}  // namespace

Spec input_spec(std::string name, DType dtype, const std::vector<std::string>& axes) {
  std::vector<Spec::Axis> shape;
  shape.reserve(axes.size());
  for (const std::string& axis : axes) {
    shape.push_back(axis[0] <= '9' ? Spec::Axis{std::stoll(axis)} : Spec::Axis{-1, axis});
  }
  return {std::move(name), dtype, std::move(shape)};
}

void fill(TensorList& list, const NamedTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    list.set(name, {tensor.dtype(), tensor.shape(), tensor.data(), tensor.bytes()});
  }
}

Tensor copy_of(const TensorView& view) {
  Tensor tensor(view.dtype, view.shape);
  std::memcpy(tensor.data(), view.data, view.bytes);
  return tensor;
}

BuiltModel::BuiltModel(std::vector<Spec> inputs, size_t outputs, Build build,
                       const ModelOptions& options, std::vector<OwnState> states)
    : model_({"the built model",
              std::make_unique<BuiltFile>(std::move(inputs), outputs, std::move(build), imports_,
                                          std::move(states)),
              options}) {}

std::vector<Tensor> BuiltModel::run(const NamedTensors& inputs, State* state) const {
  TensorList given;
  TensorList results;
  fill(given, inputs);
  model_.run(given, results, nullptr, nullptr, state);
  std::vector<Tensor> outputs;
  for (const TensorList::Entry& entry : results.entries()) outputs.push_back(copy_of(entry.tensor));
  return outputs;
}

int64_t BuiltModel::allocations_when_repeated(const NamedTensors& inputs) const {
  TensorList given;
  TensorList results;
  fill(given, inputs);
  const auto count = [] { return heap_allocations() + static_cast<int64_t>(buffers_allocated()); };
  model_.run(given, results);
  model_.run(given, results);
  const int64_t before = count();
  model_.run(given, results);
  return count() - before;
}

}  // namespace twite::test

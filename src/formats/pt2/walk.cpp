#include "formats/pt2/walk.h"

#include <algorithm>

#include "base/limits.h"
#include "formats/aten/arithmetic.h"
#include "formats/aten/call.h"
#include "formats/aten/memory.h"
#include "formats/lowering/random.h"
#include "formats/pt2/steps.h"
#include "formats/pt2/symbols.h"
#include "graph/flow.h"

namespace twite::pt2 {
namespace {

using aten::Argument;
using aten::calculate;
using aten::Effect;
using aten::expect;
using aten::is_arithmetic;

class Walk {
 public:
  Walk(const Program& program, const Survey& survey, const ImportOptions& options)
      : program_(program), survey_(survey), options_(options), slots_(program.records.size()) {}

  Graph run() {
    Builder builder(options_.evaluator);
    const Description& description = survey_.description;
    const std::vector<Value> inputs =
        add_inputs(builder, program_, description.inputs, options_.facts, symbols_);
    std::vector<Value> weights;
    for (const Weight& weight : program_.weights) {
      weights.push_back(builder.add_constant(weight.constant, weight.name));
    }
    for (size_t i = 0; i < weights.size(); ++i) {
      own(program_.weights[i].value, weights[survey_.originals[i]]);
    }
    for (const size_t index : survey_.changing) {
      const Weight& weight = program_.weights[index];
      const Type type{weight.constant->dtype(), to_shape(weight.constant->shape())};
      own(weight.value, builder.add_input(weight.name, type));
    }
    std::optional<lowering::RandomStream> stream;
    if (survey_.random) {
      random_ = &stream.emplace(
          builder.add_input(lowering::kRandomStreamName, lowering::random_stream_type()));
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) define(program_.inputs[i].operand, inputs[i]);
    }

    lower(builder, program_.body);

    for (size_t i = 0; i < program_.outputs.size(); ++i) {
      const Spec& spec = description.outputs[i];
      const Argument result = read(builder, program_.outputs[i].operand);
      builder.add_output(spec.name, aten::to_value(builder, result, spec.dtype));
    }
    for (const size_t index : survey_.changing) {
      const Weight& weight = program_.weights[index];
      const Argument next = read(builder, weight.updated.value_or(Operand{.value = weight.value}));
      const Value value = aten::to_value(builder, next, weight.constant->dtype());
      builder.add_output(weight.name, make::broadcast(value, to_shape(weight.constant->shape())));
    }
    if (stream) builder.add_output(lowering::kRandomStreamName, stream->next_state());
    random_ = nullptr;
    return builder.finish();
  }

 private:
  // A tensor, a number, or neither for an input that is left out.
  struct Slot {
    std::optional<aten::Memory::Id> tensor;
    Argument number;
  };

  void own(ValueNumber number, Value value) {
    const aten::Memory::Id id = memory_.add(value);
    slots_[number].tensor = id;
    owners_[id] = number;
  }

  // With the sizes known, a squeeze may drop an axis that was traced as longer than 1.
  bool may_have_lost_axes() const {
    const auto squeezes = [](const OperatorUse& use) { return use.name.starts_with("squeeze"); };
    return !options_.facts.empty() && std::ranges::any_of(survey_.description.operators, squeezes);
  }

  void define(const Operand& operand, Value value) {
    if (!operand.value) return;
    const Record& record = program_.records[*operand.value];
    value = make::cast(value, record.dtype);
    if (record.kind == Record::Kind::kTensor) {
      expect(value.shape().size() == record.sizes.size() || may_have_lost_axes(),
             quote(record.name), " is ", value.type(), ", but the file records ",
             record.sizes.size(), " axes");
      return own(*operand.value, value);
    }
    value = make::reshape(value, {});
    Argument& number = slots_[*operand.value].number;
    if (record.kind == Record::Kind::kInt) {
      number = {aten::size_in(value, is_input(operand))};
    } else {
      number = {aten::LateNumber{value}};
    }
  }

  // An int that the caller passes may be new in each call, so it gets no import of its own.
  bool is_input(const Operand& operand) const {
    return std::ranges::any_of(
        program_.inputs, [&](const Leaf& leaf) { return leaf.operand.value == operand.value; });
  }

  void define(const Operand& operand, Builder& builder, const Argument& argument) {
    if (!operand.value) return;
    const Record& record = program_.records[*operand.value];
    if (record.kind != Record::Kind::kTensor && argument.as<Size>() != nullptr) {
      slots_[*operand.value].number = argument;
    } else {
      define(operand, aten::to_value(builder, argument, record.dtype));
    }
  }

  Argument read(Builder& builder, const Operand& operand) {
    if (operand.items) {
      Argument::List items;
      for (const Operand& item : *operand.items) items.push_back(read(builder, item));
      return {std::move(items)};
    }
    if (!operand.value) return operand.constant;
    const Slot& slot = slots_[*operand.value];
    if (slot.tensor) return {memory_.read(*slot.tensor)};
    expect(!slot.number.is_none(), quote(program_.records[*operand.value].name), " has no value");
    return slot.number;
  }

  void lower(Builder& builder, const Body& body) {
    const OriginPtr outer = builder.origin();
    for (const Step& step : body.steps) {
      options_.cancellation.poll();
      nodes_.add(1 + step.name.size() / kBytesLikeANode);
      if (is_ignored(step.target)) continue;
      const auto origin = std::make_shared<Origin>(step.name, step.target);
      builder.set_origin(origin);
      in_context([&] { return describe(origin); },
                 [&] {
                   if (is_intrinsic(step.target)) return lower_intrinsic(builder, step);
                   lower_operator(builder, step);
                 });
    }
    builder.set_origin(outer);
  }

  void lower_operator(Builder& builder, const Step& step) {
    const aten::Resolved resolved = operator_of(step);
    std::vector<aten::Passed> passed;
    for (const Operand& input : step.inputs) {
      Argument argument = read(builder, input);
      if (input.value && program_.records[*input.value].kind == Record::Kind::kBool) {
        argument = {aten::LateNumber{aten::to_value(builder, argument, DType::kBool)}};
      }
      passed.push_back({input.name, std::move(argument)});
    }
    aten::Site site{&builder, {}, [&] {
                      expect(random_ != nullptr,
                             "it draws random numbers, but its arguments do not say so");
                      return random_->key(builder);
                    }};
    for (const Operand& output : step.outputs) {
      const bool wanted = output.value && (survey_.uses[*output.value] > 0 || site.results.empty());
      site.results.push_back(wanted ? program_.records[*output.value].dtype : DType::kUnknown);
    }
    aten::Call call(*resolved.row, resolved.name, std::move(passed), site);
    const auto first = step.inputs.empty() ? std::nullopt : step.inputs[0].value;
    std::optional<aten::Memory::Id> parent = first ? slots_[*first].tensor : std::nullopt;
    if (resolved.name == "as_strided" && parent) call = on_memory(call, step, *parent);

    const aten::Results results = resolved.row->lower(call);
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      const Operand& output = step.outputs[i];
      if (!output.value) continue;
      if (i >= results.size() || !results[i]) {
        if (!call.wants(i)) continue;
        fail(Code::kUnsupported, "its result ", i, " is not supported");
      }
      Builder::name_result(results[i], program_.records[*output.value].name);
      if (!parent || !shares_memory(program_, step, resolved, *output.value)) {
        define(output, results[i]);
      } else if (writes_first_argument(resolved)) {
        const Type type = memory_.read(*parent).type();
        memory_.write(*parent, make::broadcast(make::cast(results[i], type.dtype), type.shape));
        slots_[*output.value].tensor = parent;
      } else {
        const auto recipe = [call, resolved, i](Value source) {
          return resolved.row->lower(call.with("self", {source})).at(i);
        };
        slots_[*output.value].tensor = share(*parent, resolved, results[i], recipe);
      }
    }
  }

  aten::Memory::Id share(aten::Memory::Id parent, const aten::Resolved& resolved, Value result,
                         aten::Memory::Recipe recipe) {
    const bool is_new = result != memory_.read(parent);
    const Node* node = result.builder().graph().producer(result.id());
    if (is_new && node != nullptr && (node->as<op::Detach>() || node->as<op::Dropout>())) {
      const Op op = node->op;
      return memory_.add_alias(parent, result, [op](Value x) { return x.builder().add(op, {x}); });
    }
    if (resolved.effect == Effect::kSelfIfUnchanged) return parent;
    return memory_.add_view(parent, result, std::move(recipe));
  }

  // as_strided counts in the memory under its argument, and not in the argument.
  aten::Call on_memory(const aten::Call& call, const Step& step, aten::Memory::Id& parent) {
    parent = memory_.owner(parent);
    const Record& owner = program_.records[owners_.at(parent)];
    const Record& viewed = program_.records[step.inputs[0].value.value_or(0)];
    const auto offset =
        call.has("storage_offset") ? call.size("storage_offset") : size_of(viewed.offset, symbols_);
    if (!offset || owner.offset.example != 0) fail(Code::kUnsupported, "its offset is not known");
    if (!is_dense(owner)) {
      fail(Code::kUnsupported, "its tensor is not contiguous; call .contiguous() on it first");
    }
    return call.with("self", {memory_.read(parent)}).with("storage_offset", {*offset});
  }

  void lower_intrinsic(Builder& builder, const Step& step) {
    const std::string& target = step.target;
    expect(!step.inputs.empty(), "it has no arguments");
    if (target == "higher_order.cond") return lower_cond(builder, step);
    if (target == "higher_order.while_loop") return lower_while(builder, step);
    if (target.starts_with("_assert")) return lower_assertion(builder, step);
    expect(step.outputs.size() == 1, "it must have one result");
    const Operand& output = step.outputs[0];
    if (target == "sym_size.int") return define(output, builder, {axis_size(step)});
    std::vector<Argument> operands;
    for (const Operand& input : step.inputs) operands.push_back(read(builder, input));
    if (is_arithmetic(target)) return define(output, builder, calculate(builder, target, operands));
    const auto* x = operands[0].as<Value>();
    expect(x != nullptr, "its argument must be a tensor");
    if (target == "sym_numel") return define(output, builder, {product(x->shape())});
    define(output, *x);
  }

  Size axis_size(const Step& step) {
    const Size* dim = step.inputs.back().constant.as<Size>();
    const std::optional<ValueNumber>& value = step.inputs[0].value;
    if (dim == nullptr || !value) fail(Code::kInvalidModel, "it needs a tensor and an axis");
    const int64_t axis = dim->constant().value_or(0);
    if (const auto& tensor = slots_[*value].tensor) return memory_.read(*tensor).size(axis);
    const std::vector<Extent>& sizes = program_.records[*value].sizes;
    const auto size = size_of(sizes[make::axis_in(axis, static_cast<int>(sizes.size()))], symbols_);
    if (!size) fail(Code::kInvalidModel, "no input gives this size");
    return *size;
  }

  void lower_assertion(Builder& builder, const Step& step) {
    const Argument condition = read(builder, step.inputs[0]);
    const auto* size = condition.as<Size>();
    const Value truth = make::reshape(aten::to_value(builder, condition, DType::kBool), {});
    builder.require_equal(size ? *size : builder.measure(make::cast(truth, DType::kI64))[0], 1,
                          "an assertion of the model does not hold");
  }

  // Tensors in a region are copies, since PyTorch lets none of them change.
  std::vector<Value> lower_region(Builder& region, const Operand& graph,
                                  std::vector<Argument> arguments) {
    expect(graph.body && graph.body->inputs.size() == arguments.size(), "it misfits its graph");
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (const auto* tensor = arguments[i].as<Value>()) arguments[i] = {region.capture(*tensor)};
      if (const auto* late = arguments[i].as<aten::LateNumber>()) {
        arguments[i] = {region.capture(late->value)};
      }
      define(graph.body->inputs[i], region, arguments[i]);
    }
    lower(region, *graph.body);
    std::vector<Value> results;
    for (const Operand& output : graph.body->outputs) {
      results.push_back(as_value(region, read(region, output)));
    }
    return results;
  }

  static Value as_value(Builder& builder, const Argument& argument) {
    return aten::to_value(builder, argument, aten::result_type({&argument, 1}));
  }

  Argument::List list_at(Builder& builder, const Step& step, size_t place) {
    expect(step.inputs.size() == 4 && step.inputs[place].items, "it lacks a list of operands");
    return std::get<Argument::List>(read(builder, step.inputs[place]).held);
  }

  void define_all(const Step& step, const std::vector<Value>& results) {
    expect(results.size() == step.outputs.size(), "its results misfit its graph");
    for (size_t i = 0; i < results.size(); ++i) define(step.outputs[i], results[i]);
  }

  void lower_cond(Builder& builder, const Step& step) {
    const Argument::List operands = list_at(builder, step, 3);
    const Value condition = aten::to_value(builder, read(builder, step.inputs[0]), DType::kBool);
    const auto yes = [&](Builder& region) {
      return lower_region(region, step.inputs[1], operands);
    };
    const auto no = [&](Builder& region) { return lower_region(region, step.inputs[2], operands); };
    define_all(step, make::branch(builder, condition, yes, no));
  }

  void lower_while(Builder& builder, const Step& step) {
    const Argument::List invariants = list_at(builder, step, 3);
    const auto apply = [&](Builder& region, size_t graph, const std::vector<Value>& carried) {
      std::vector<Argument> arguments;
      for (const Value value : carried) arguments.push_back({value});
      arguments.insert(arguments.end(), invariants.begin(), invariants.end());
      return lower_region(region, step.inputs[graph], arguments);
    };
    const auto goes_on = [&](Builder& region, const std::vector<Value>& carried) {
      const std::vector<Value> results = apply(region, 0, carried);
      expect(results.size() == 1, "its condition must be one value");
      return make::reshape(make::cast(results[0], DType::kBool), {});
    };
    std::vector<Value> start;
    for (const Argument& item : list_at(builder, step, 2)) start.push_back(as_value(builder, item));
    const auto body = [&](const make::Trip& trip) {
      std::optional<lowering::RandomStream> stream;
      lowering::RandomStream* const outer = random_;
      if (outer != nullptr) random_ = &stream.emplace(outer->in_trip(trip.number));
      make::TripResults results{.carried = apply(trip.builder, 1, trip.carried)};
      results.condition = goes_on(trip.builder, results.carried);
      random_ = outer;
      return results;
    };
    const Value endless = aten::to_value(builder, {Size(INT64_MAX)}, DType::kI64);
    define_all(step, make::loop(builder, endless, goes_on(builder, start), start, body));
  }

  const Program& program_;
  const Survey& survey_;
  const ImportOptions& options_;
  std::vector<Slot> slots_;  // By value.
  aten::Memory memory_;
  std::map<aten::Memory::Id, ValueNumber> owners_;
  Symbols symbols_;
  lowering::RandomStream* random_ = nullptr;
  Tally nodes_{LimitKind::kNodes};  // Loops in loops make a small file a vast graph.
};

}  // namespace

Graph lower_program(const Program& program, const Survey& survey, const ImportOptions& options) {
  return Walk(program, survey, options).run();
}

}  // namespace twite::pt2

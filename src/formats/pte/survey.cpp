#include "formats/pte/survey.h"

#include <algorithm>

#include "base/error.h"
#include "formats/aten/parameters.h"
#include "formats/aten/trees.h"
#include "formats/lowering/random.h"
#include "formats/pte/weights.h"

namespace twite::pte {
namespace {

constexpr size_t kMostKinds = 10'000;

class Surveyor {
 public:
  explicit Surveyor(Method& method) : method_(method) {}

  Survey run() {
    Description& description = survey_.description;
    description.format = "pte";
    description.format_version = "ET12";
    description.signature = method_.name;
    list_weights(method_, description);
    for (const Delegate& delegate : method_.delegates) add_contents(delegate);
    for (const Instruction& instruction : method_.instructions) visit(instruction);
    if (survey_.random) {
      description.states.push_back({OwnState::Kind::kRandom, lowering::kRandomStreamName});
    }
    list_inputs();
    list_outputs();
    word_refusal();
    return std::move(survey_);
  }

 private:
  void count(const OperatorUse& use) {
    std::vector<OperatorUse>& all = survey_.description.operators;
    if (all.size() > kMostKinds) fail(Code::kLimitExceeded, "it has too many kinds of operator");
    auto found = std::ranges::lower_bound(all, use.name, {}, &OperatorUse::name);
    if (found == all.end() || found->name != use.name) found = all.insert(found, {use.name});
    found->count += use.count;
    if (found->unsupported.empty()) found->unsupported = use.unsupported;
  }

  void add_contents(const Delegate& delegate) {
    if (!delegate.blob) return;
    const xnnpack::Contents& contents = delegate.blob->contents();
    Description& description = survey_.description;
    for (const OperatorUse& use : contents.operators) count(use);
    for (const NamedWeight& weight : contents.weights) description.weights.push_back(weight);
    for (const std::string& obstacle : contents.obstacles) obstacles_.push_back(obstacle);
    description.parameter_count += contents.parameter_count;
    description.parameter_bytes += contents.parameter_bytes;
  }

  void visit(const Instruction& instruction) {
    if (const Kernel* kernel = method_.kernel_of(instruction)) {
      survey_.random = survey_.random || kernel->resolved.effect == aten::Effect::kRandom;
      count({kernel->name, 1, refusal_of(*kernel, instruction)});
    } else if (instruction.kind == Instruction::Kind::kDelegate) {
      const Delegate& delegate = method_.delegates[instruction.target];
      if (delegate.blob) return;
      has_foreign_parts_ = true;
      count({delegate.name, 1, "a delegate, whose part of the model only its own backend can run"});
    }
  }

  std::string refusal_of(const Kernel& kernel, const Instruction& call) {
    if (kernel.kind == Kernel::Kind::kMissing) {
      if (kernel.name.starts_with("aten::")) return "the operator is not implemented";
      has_foreign_parts_ = true;
      return "a custom operator";
    }
    for (const std::vector<Place>* places : {&call.inputs, &call.outputs}) {
      for (const Place place : *places) {
        const Entry& entry = method_.entries[place];
        if (entry.kind != Entry::Kind::kTensor) continue;
        if (entry.dtype == DType::kUnknown) return "a complex, 8-bit float or packed tensor";
        if (kernel.resolved.name == "as_strided" &&
            entry.order != Dims::range(entry.sizes.size())) {
          return "a tensor that is not contiguous";
        }
      }
    }
    if (kernel.kind != Kernel::Kind::kRow) return {};
    if (call.inputs.size() > kernel.parameters.size()) {
      return str("argument ", kernel.parameters.size());
    }
    const std::vector<aten::Parameter> parameters = aten::parameters_of(*kernel.resolved.row);
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const Entry& entry = method_.entries[call.inputs[i]];
      if (entry.kind != Entry::Kind::kLiteral || entry.is_written) continue;
      std::string why = aten::refusal(parameters, kernel.parameters[i], i, &entry.literal);
      if (!why.empty()) return why;
    }
    return {};
  }

  Spec spec_of(const Entry& entry, std::string name) {
    Spec spec{std::move(name), entry.dtype, std::vector<Spec::Axis>()};
    if (const auto* text = entry.literal.as<std::string>()) {
      return {spec.name, DType::kU8, {{{std::ssize(*text)}}}};
    }
    if (entry.dtype == DType::kUnknown) {
      obstacles_.push_back(str(quote(spec.name), ": it is no tensor of a type that Twite has"));
    }
    for (const int64_t size : entry.sizes) {
      const bool bounded = entry.dynamism == Entry::Sizes::kBounded;
      if (entry.dynamism == Entry::Sizes::kFixed || (bounded && size <= 1)) {
        spec.shape->push_back({size});
      } else {
        spec.shape->push_back(
            {-1, str(spec.name, '_', spec.shape->size()), {0, bounded ? size : kMaxSymbolValue}});
      }
    }
    return spec;
  }

  void list_inputs() {
    std::vector<std::string> paths;
    if (!method_.input_tree.empty()) paths = aten::input_paths(aten::read_tree(method_.input_tree));
    for (size_t i = 0; i < method_.inputs.size(); ++i) {
      const Entry& entry = method_.entries[method_.inputs[i]];
      const std::string name = paths.size() == method_.inputs.size() ? paths[i] : str("arg", i);
      Spec spec{name};
      if (entry.kind == Entry::Kind::kLiteral) {
        spec.fixed = aten::fixed_value(entry.literal);
        spec.resizable = entry.literal.is_none();  // It may have been any text.
      } else {
        spec = spec_of(entry, name);
      }
      spec.optional = spec.fixed || entry.last_read == 0;
      survey_.description.inputs.push_back(std::move(spec));
    }
  }

  void list_outputs() {
    std::vector<std::string> paths;
    if (!method_.output_tree.empty())
      paths = aten::output_paths(aten::read_tree(method_.output_tree));
    // The inputs that the method changes come before what it returns.
    std::span<const Place> outputs = method_.outputs;
    while (!paths.empty() && outputs.size() > paths.size() &&
           std::ranges::count(method_.inputs, method_.owner(outputs[0])) > 0) {
      outputs = outputs.subspan(1);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Entry& entry = method_.entries[outputs[i]];
      if (entry.kind == Entry::Kind::kLiteral && entry.literal.is_none()) continue;
      survey_.outputs.push_back(outputs[i]);
      survey_.description.outputs.push_back(
          spec_of(entry, paths.size() == outputs.size() ? paths[i] : str("output.", i)));
    }
  }

  void word_refusal() {
    std::string lines;
    for (const OperatorUse& use : survey_.description.operators) {
      if (use.unsupported.empty()) continue;
      lines += str("\n  ", printable(use.name), " (", use.count,
                   use.count == 1 ? " node): " : " nodes): ", use.unsupported);
    }
    for (const std::string& obstacle : obstacles_) lines += str("\n  ", obstacle);
    if (lines.empty()) return;
    survey_.refusal = str(
        "the model uses what Twite does not support:", lines, '\n',
        has_foreign_parts_ ? "export it with to_edge(program).to_executorch(), with no partitioner "
                             "but XNNPACK's and no backend's own passes, or"
                           : "export it without these, or",
        " save the program as a .pt2 with torch.export.save; see docs/executorch.md");
  }

  Method& method_;
  Survey survey_;
  std::vector<std::string> obstacles_;
  bool has_foreign_parts_ = false;
};

}  // namespace

Survey survey(Method& method) { return Surveyor(method).run(); }

std::optional<std::string> constant_text(const Method& method) {
  std::vector<std::string> texts;
  for (const Place place : method.outputs) {
    const Entry& entry = method.entries[place];
    if (entry.kind != Entry::Kind::kLiteral) return std::nullopt;
    const auto* text = entry.literal.as<std::string>();
    texts.push_back(text != nullptr ? *text : aten::python_text(entry.literal));
  }
  return join(texts, ", ");
}

}  // namespace twite::pte

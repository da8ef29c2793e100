#include "formats/pt2/survey.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.h"
#include "formats/aten/parameters.h"
#include "formats/lowering/obstacles.h"
#include "formats/lowering/random.h"
#include "formats/pt2/size_text.h"
#include "formats/pt2/steps.h"
#include "formats/pt2/symbols.h"

namespace twite::pt2 {
namespace {

class Surveyor {
 public:
  explicit Surveyor(const Program& program)
      : program_(program), owners_(program.records.size()), measured_(program.records.size()) {
    std::iota(owners_.begin(), owners_.end(), ValueNumber{0});
    survey_.uses.resize(owners_.size());
  }

  Survey run() {
    visit(program_.body);
    Description& description = survey_.description;
    description.format = "pt2";
    description.format_version = program_.version;
    description.producer = program_.producer;
    tally_.list(description.operators, survey_.obstacles);
    list_weights();
    name_weights();
    const Symbols symbols = declared_symbols(program_);
    for (const Leaf& leaf : program_.inputs) description.inputs.push_back(spec_of(leaf, symbols));
    for (const Leaf& leaf : program_.outputs) {
      Spec spec = spec_of(leaf, symbols);
      if (spec.fixed) {
        spec = {leaf.path, aten::result_type({&leaf.operand.constant, 1}),
                std::vector<Spec::Axis>()};
      }
      description.outputs.push_back(spec);
    }
    mark_optional_inputs();
    return std::move(survey_);
  }

 private:
  void visit(const Body& body) {
    for (const Step& step : body.steps) {
      std::set<std::string> refusals;
      visit(step, refusals);
      tally_.count(step.target, refusals);
    }
    for (const Operand& output : body.outputs) visit(output);
  }

  void visit(const Operand& operand) {
    if (operand.value) ++survey_.uses[*operand.value];
    if (operand.body) visit(*operand.body);
    if (!operand.items) return;
    for (const Operand& item : *operand.items) visit(item);
  }

  void visit(const Step& step, std::set<std::string>& refusals) {
    if (!step.unsupported.empty()) refusals.insert(step.unsupported);
    if (is_ignored(step.target)) return;
    static constexpr std::optional<size_t> kNone;
    const std::optional<size_t>& first = step.inputs.empty() ? kNone : step.inputs[0].value;
    if (step.target == "sym_size.int" && first) {
      measured_[*first] = true;
      return;
    }
    for (const Operand& input : step.inputs) visit(input);
    if (is_intrinsic(step.target)) return;
    const aten::Resolved resolved = operator_of(step);
    if (resolved.row == nullptr) {
      if (step.unsupported.empty()) refusals.insert("the operator is not implemented");
      return;
    }
    const std::vector<aten::Parameter> parameters = aten::parameters_of(*resolved.row);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const Operand& input = step.inputs[i];
      const std::string why = aten::refusal(parameters, input.name, i,
                                            input.value || input.items ? nullptr : &input.constant);
      if (!why.empty()) refusals.insert(why);
      if (input.value && input.name.starts_with("running_")) statistics_.insert(*input.value);
    }
    survey_.random = survey_.random || resolved.effect == aten::Effect::kRandom;
    if (!first) return;
    if (writes_first_argument(resolved)) written_.insert(owners_[*first]);
    for (const Operand& output : step.outputs) {
      if (output.value && shares_memory(program_, step, resolved, *output.value)) {
        owners_[*output.value] = owners_[*first];
      }
    }
  }

  void list_weights() {
    Description& description = survey_.description;
    std::set<uint64_t> counted;
    const auto is_read = [&](const Weight& weight) { return survey_.uses[weight.value] > 0; };
    std::map<std::string_view, int> readers;  // By storage.
    for (const Weight& weight : program_.weights)
      readers[weight.storage] += is_read(weight) ? 1 : 0;
    for (size_t i = 0; i < program_.weights.size(); ++i) {
      const Weight& weight = program_.weights[i];
      if (!weight.constant) {
        survey_.obstacles.push_back(str("weight ", quote(weight.name), ": its element type"));
        continue;
      }
      const Constant& constant = *weight.constant;
      if (counted.insert(constant.fingerprint()).second) {
        description.parameter_count += static_cast<uint64_t>(constant.count());
        description.parameter_bytes += byte_size(constant.dtype(), constant.count());
      }
      if (!weight.updated && !written_.contains(weight.value)) continue;
      survey_.changing.push_back(i);
      description.states.push_back({OwnState::Kind::kBuffer, weight.name, weight.constant});
      if (readers[weight.storage] > (is_read(weight) ? 1 : 0)) {
        survey_.obstacles.push_back(
            str("weight ", quote(weight.name), ": it changes, and shares memory with another"));
      }
    }
    if (survey_.random) {
      description.states.push_back({OwnState::Kind::kRandom, lowering::kRandomStreamName});
    }
  }

  // Tied weights go by their first name, as in PyTorch. One that changes goes by its own.
  void name_weights() {
    const std::vector<Weight>& weights = program_.weights;
    std::map<std::pair<std::string_view, uint64_t>, size_t> firsts;
    const auto first_like = [&](size_t i) {
      const ConstantPtr& constant = weights[i].constant;
      if (!constant || constant->count() == 0) return i;
      return firsts.try_emplace({weights[i].storage, constant->fingerprint()}, i).first->second;
    };
    for (const size_t i : survey_.changing) first_like(i);
    std::vector<NamedWeight::Role> roles(weights.size(), NamedWeight::Role::kConstant);
    for (size_t i = 0; i < weights.size(); ++i) {
      NamedWeight::Role& role = roles[survey_.originals.emplace_back(first_like(i))];
      if (statistics_.contains(weights[i].value)) {
        role = NamedWeight::Role::kStatistic;
      } else if (weights[i].is_parameter && role == NamedWeight::Role::kConstant) {
        role = NamedWeight::Role::kParameter;
      }
    }
    for (size_t i = 0; i < weights.size(); ++i) {
      const ConstantPtr& constant = weights[i].constant;
      if (survey_.originals[i] != i || !constant || !is_float(constant->dtype())) continue;
      survey_.description.weights.push_back({weights[i].name, constant, roles[i]});
    }
  }

  Spec spec_of(const Leaf& leaf, const Symbols& symbols) {
    if (!leaf.operand.value) {
      return {
          .name = leaf.path, .optional = true, .fixed = aten::fixed_value(leaf.operand.constant)};
    }
    const Record& record = program_.records[*leaf.operand.value];
    if (record.dtype == DType::kUnknown) {
      survey_.obstacles.push_back(str(quote(leaf.path), ": its element type"));
    }
    return {leaf.path, record.dtype, declared_shape(record, symbols)};
  }

  // An export may read a size from any input that has it, even one that is otherwise unused.
  // Whether a guard says more of this input than that its sizes equal another's.
  bool is_guarded(const std::string& path) const {
    const auto is_own = [&](const std::string& name) {
      return name == path || name.starts_with(path + '/');
    };
    return std::ranges::any_of(program_.guards, [&](const std::string& guard) {
      const bool equates = guard.find(" == ") != guard.npos && guard.find('%') == guard.npos;
      return !equates && std::ranges::any_of(inputs_in(guard), is_own);
    });
  }

  void mark_optional_inputs() {
    std::set<std::string> known{""};
    for (const bool used : {true, false}) {
      for (size_t i = 0; i < program_.inputs.size(); ++i) {
        const std::optional<ValueNumber>& value = program_.inputs[i].operand.value;
        if (!value || (survey_.uses[*value] > 0) != used) continue;
        const Record& record = program_.records[*value];
        const auto is_known = [&](const Extent& size) { return known.contains(size.expression); };
        const bool measured = !used && (measured_[*value] || is_guarded(program_.inputs[i].path));
        if (!used && (!measured || std::ranges::all_of(record.sizes, is_known))) {
          survey_.description.inputs[i].optional = true;
        } else if (record.kind == Record::Kind::kTensor) {
          for (const Extent& size : record.sizes) known.insert(size.expression);
        }
      }
    }
  }

  const Program& program_;
  Survey survey_;
  lowering::OperatorTally tally_;
  std::vector<ValueNumber> owners_;  // By value: whose memory it is.
  std::vector<bool> measured_;
  std::set<ValueNumber> written_;
  std::set<ValueNumber> statistics_;
};

}  // namespace

Survey survey(const Program& program) { return Surveyor(program).run(); }

}  // namespace twite::pt2

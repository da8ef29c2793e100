// Importing a model as one graph for all calls, which is what a file must hold.
#include <algorithm>

#include "base/error.h"
#include "formats/onnx_writer/onnx_writer.h"

namespace twite::onnx_writer {
namespace {

// Null if the flag is not all that the import lacks, or if it measures sizes in mid-run, whose
// symbols two imports would both claim.
std::shared_ptr<const Graph> import_with_flag(const ModelFile& file, ImportOptions options,
                                              size_t place, const Dims& shape, int64_t flag) {
  options.facts[place].value = Tensor::from_ints(DType::kBool, shape, {&flag, 1});
  try {
    auto graph = std::make_shared<const Graph>(file.import(options));
    int highest = -1;
    for (const Port& input : graph->inputs) {
      for (const Size& size : graph->type(input.value).shape) {
        highest = std::max(highest, size.highest_symbol());
      }
    }
    return highest + 1 == std::ssize(graph->symbols) ? graph : nullptr;
  } catch (const MissingFacts&) {
    return nullptr;
  } catch (const SizeTooComplex&) {
    return nullptr;
  }
}

// A model that hangs on one flag, as a merged decoder does on "use_cache_branch", becomes an If
// between its two imports.
std::optional<Graph> import_both_ways(const ModelFile& file, ImportOptions options,
                                      const MissingFacts& missing) {
  std::vector<const Spec*> inputs;
  for (const Spec& input : file.description().inputs) {
    if (!input.optional) inputs.push_back(&input);
  }
  if (missing.values.size() != 1 || !file.description().states.empty()) return std::nullopt;
  const auto place = static_cast<size_t>(missing.values[0]);
  const Spec& flag = *inputs[place];
  if (flag.dtype != DType::kBool || !flag.shape ||
      std::ranges::any_of(*flag.shape, [](const Spec::Axis& axis) { return axis.size != 1; })) {
    return std::nullopt;
  }
  options.facts.resize(inputs.size());
  const Dims shape = Dims::filled(static_cast<int>(flag.shape->size()), 1);
  const op::If choice{import_with_flag(file, options, place, shape, 1),
                      import_with_flag(file, options, place, shape, 0)};
  if (!choice.then_branch || !choice.else_branch) return std::nullopt;

  const Graph& yes = *choice.then_branch;
  const Graph& no = *choice.else_branch;
  for (size_t i = 0; i < yes.outputs.size(); ++i) {
    if (yes.type(yes.outputs[i].value).rank() != no.type(no.outputs[i].value).rank()) {
      return std::nullopt;
    }
  }
  Builder builder(options.evaluator);
  for (const Symbol& symbol : yes.symbols) builder.add_symbol(symbol.name, symbol.bounds);
  std::vector<Value> operands(1);
  for (const Port& input : yes.inputs) {
    operands.push_back(builder.add_input(input.name, yes.type(input.value)));
  }
  operands[0] = operands[1 + place];
  const std::vector<Value> results = builder.add_many(choice, operands);
  for (size_t i = 0; i < results.size(); ++i) builder.add_output(yes.outputs[i].name, results[i]);
  return builder.finish();
}

}  // namespace

// The value of an input is never taken for a fact, since the file would then ignore that input.
Graph import_for_writing(const ModelFile& file, const ImportOptions& options) {
  ImportOptions attempt{{}, options.evaluator, options.cancellation};
  while (true) {
    try {
      return file.import(attempt);
    } catch (const MissingFacts& missing) {
      if (auto both = import_both_ways(file, attempt, missing)) return std::move(*both);
      std::vector<std::string> names;
      int place = 0;
      for (const Spec& input : file.description().inputs) {
        if (input.optional || std::ranges::count(missing.values, place++) == 0) continue;
        names.push_back(quote(input.name));
      }
      if (!names.empty()) {
        fail(Code::kUnsupported,
             "cannot write the model as ONNX: what it computes depends on the "
             "values of ",
             join(names, " and "), "; export it with those as constants");
      }
    } catch (const SizeTooComplex&) {  // NOLINT(bugprone-empty-catch): as for missing sizes.
    }
    if (!attempt.facts.empty() || options.facts.empty()) {
      fail(Code::kUnsupported,
           "cannot write the model as ONNX: its sizes cannot be worked out before those of its "
           "inputs are known; export it with fixed sizes");
    }
    attempt.facts = options.facts;
    for (InputFacts& facts : attempt.facts) {
      if (facts.value) facts.shape = std::exchange(facts.value, {})->shape();
    }
  }
}

}  // namespace twite::onnx_writer

// Importing a model as one graph for all calls, which is what a file must hold.
#include <algorithm>

#include "base/error.h"
#include "formats/onnx_writer/onnx_writer.h"

namespace twite::onnx_writer {
namespace {

using GraphPtr = std::shared_ptr<const Graph>;

// Two imports would both claim the symbols of such sizes.
bool measures_in_mid_run(const Graph& graph) {
  int highest = -1;
  for (const Port& input : graph.inputs) {
    for (const Size& size : graph.type(input.value).shape) {
      highest = std::max(highest, size.highest_symbol());
    }
  }
  return highest + 1 != std::ssize(graph.symbols);
}

// An If between two imports, if they can be its branches. The condition is the input at
// `flag`, or with a negative one `on_sizes`.
std::optional<Graph> either(const GraphPtr& yes, const GraphPtr& no, int flag,
                            const Size& on_sizes) {
  if (measures_in_mid_run(*yes) || measures_in_mid_run(*no)) return std::nullopt;
  for (size_t i = 0; i < yes->outputs.size(); ++i) {
    if (yes->type(yes->outputs[i].value).rank() != no->type(no->outputs[i].value).rank()) {
      return std::nullopt;
    }
  }
  Builder builder;
  for (const Symbol& symbol : yes->symbols) builder.add_symbol(symbol.name, symbol.bounds);
  std::vector<Value> operands(1);
  for (const Port& input : yes->inputs) {
    operands.push_back(builder.add_input(input.name, yes->type(input.value)));
  }
  operands[0] =
      flag >= 0 ? operands[1 + flag] : builder.add(op::Sizes{DType::kBool, {}, {on_sizes}}, {});
  const std::vector<Value> results = builder.add_many(op::If{yes, no}, operands);
  for (size_t i = 0; i < results.size(); ++i) builder.add_output(yes->outputs[i].name, results[i]);
  return builder.finish();
}

std::vector<const Spec*> inputs_of_graph(const ModelFile& file) {
  std::vector<const Spec*> inputs;
  for (const Spec& input : file.description().inputs) {
    if (!input.optional) inputs.push_back(&input);
  }
  return inputs;
}

// A model that hangs on one flag, as a merged decoder does on "use_cache_branch", becomes an If
// between its two imports.
std::optional<Graph> import_both_ways(const ModelFile& file, ImportOptions options,
                                      const MissingFacts& missing) {
  if (missing.values.size() != 1 || !file.description().states.empty()) return std::nullopt;
  const std::vector<const Spec*> inputs = inputs_of_graph(file);
  const int place = missing.values[0];
  const Spec& flag = *inputs[place];
  if (flag.dtype != DType::kBool || !flag.shape ||
      std::ranges::any_of(*flag.shape, [](const Spec::Axis& axis) { return axis.size != 1; })) {
    return std::nullopt;
  }
  options.facts.resize(inputs.size());
  const Dims shape = Dims::filled(static_cast<int>(flag.shape->size()), 1);
  const auto import_with = [&](int64_t truth) {
    options.facts[place].value = Tensor::from_ints(DType::kBool, shape, {&truth, 1});
    return std::make_shared<const Graph>(file.import(options));
  };
  try {
    const GraphPtr yes = import_with(1);
    return either(yes, import_with(0), place, 0);
  } catch (const MissingFacts&) {
    return std::nullopt;
  } catch (const SizeTooComplex&) {
    return std::nullopt;
  }
}

// Where the model branches on sizes, it is imported each way. Often just one of them is valid, as
// where an exporter squeezes an axis only if its size is 1. A check then rules out the other.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than `forks_left`.
Graph import_each_way(const ModelFile& file, ImportOptions options, std::vector<Size> assumed,
                      int& forks_left) {
  options.assumed = &assumed;
  Size condition;
  try {
    return file.import(options);
  } catch (const Undecided& undecided) {
    condition = undecided.condition;
  }
  if (--forks_left < 0) throw MissingFacts{.sizes = true};
  GraphPtr yes;
  GraphPtr no;
  assumed.emplace_back();
  for (GraphPtr* way : {&yes, &no}) {
    assumed.back() = way == &yes ? condition : 1 - condition;
    try {
      *way = std::make_shared<const Graph>(import_each_way(file, options, assumed, forks_left));
    } catch (const Failure& failure) {
      if (failure.code() != Code::kInvalidModel || (way == &no && !yes)) throw;
    }
  }
  if (!yes || !no) return yes ? *yes : *no;
  if (auto both = either(yes, no, -1, condition)) return std::move(*both);
  throw MissingFacts{.sizes = true};
}

// Gives nothing, and says what is `missing`, if no one graph serves for these facts.
std::optional<Graph> import_for_all_calls(const ModelFile& file, const ImportOptions& options,
                                          MissingFacts& missing) {
  try {
    return file.import(options);
  } catch (const MissingFacts& lacking) {
    missing = lacking;
  } catch (const SizeTooComplex&) {
    return std::nullopt;
  }
  if (auto both = import_both_ways(file, options, missing)) return both;
  try {
    int most_forks = 32;
    return import_each_way(file, options, {}, most_forks);
  } catch (const MissingFacts& lacking) {
    missing = lacking;
  } catch (const SizeTooComplex&) {
    missing = {};
  } catch (const Failure& failure) {
    // With the facts there would be no such branches, whose ranks may differ.
    if (failure.code() != Code::kUnsupported) throw;
  }
  return std::nullopt;
}

void refuse_values(const ModelFile& file, const MissingFacts& missing) {
  const std::vector<const Spec*> inputs = inputs_of_graph(file);
  std::vector<std::string> names;
  for (const int place : missing.values) {
    if (place < std::ssize(inputs)) names.push_back(quote(inputs[place]->name));
  }
  if (names.empty()) return;
  fail(Code::kUnsupported,
       "cannot write the model as ONNX: what it computes depends on the values of ",
       join(names, " and "), "; convert it with those as constants");
}

}  // namespace

// A value in `options` is never taken for a fact, since the file would then ignore that input.
Graph import_for_writing(const ModelFile& file, const ImportOptions& options,
                         const std::vector<InputFacts>& pinned) {
  ImportOptions attempt{pinned, options.evaluator, options.cancellation};
  while (true) {
    MissingFacts missing;
    if (std::optional<Graph> graph = import_for_all_calls(file, attempt, missing)) {
      for (auto i = std::ssize(pinned) - 1; i >= 0; --i) {
        if (pinned[i].value) graph->inputs.erase(graph->inputs.begin() + i);
      }
      return std::move(*graph);
    }
    refuse_values(file, missing);
    if (!attempt.facts.empty() || options.facts.empty()) {
      fail(Code::kUnsupported,
           "cannot write the model as ONNX: its sizes cannot be worked out before those of its "
           "inputs are known; convert it with fixed sizes");
    }
    attempt.facts = options.facts;
    for (InputFacts& facts : attempt.facts) {
      if (facts.value) facts.shape = std::exchange(facts.value, {})->shape();
    }
  }
}

}  // namespace twite::onnx_writer

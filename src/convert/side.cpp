#include "convert/side.h"

#include "base/error.h"
#include "passes/passes.h"

namespace twite::conversion {
namespace {

struct TooFewOutputs {
  size_t needed;
};

// A model with `room` further outputs, and whose imports come optimized. Which tensors there are
// shows only in an import, and so for some models only in a run. What is left over holds a zero.
class ExposedFile final : public ModelFile {
 public:
  ExposedFile(const ModelSource& source, bool outputs_only, size_t room,
              std::vector<Watched>& latest)
      : source_(source),
        outputs_only_(outputs_only),
        room_(room),
        latest_(latest),
        description_(source.file->description()) {
    for (size_t i = 0; i < room; ++i) description_.outputs.push_back({str("watched ", i)});
  }

  const Description& description() const override { return description_; }

  Graph import(const ImportOptions& options) const override {
    const Description& own = source_.file->description();
    Graph graph = source_.file->import(options);
    std::vector<ValueId> values;
    std::vector<Watched> watched = list_watched(graph, own, outputs_only_, values);
    if (watched.size() > room_) throw TooFewOutputs{watched.size()};
    graph = optimize_watching(std::move(graph), own, source_.options, options, values, watched);

    const Port zero{{}, static_cast<ValueId>(graph.values.size())};
    const double nothing = 0;
    graph.values.push_back(
        {.type = {DType::kF32, {}},
         .constant = constant_from(Tensor::from_floats(DType::kF32, {}, std::span(&nothing, 1)))});
    const auto states = std::ssize(graph.outputs) - std::ssize(own.states);
    for (size_t i = watched.size(); i < room_; ++i) graph.outputs.push_back(zero);
    const auto first = graph.outputs.begin() + states;
    std::rotate(first, first + std::ssize(own.states), graph.outputs.end());
    latest_ = std::move(watched);
    return graph;
  }

 private:
  const ModelSource& source_;
  bool outputs_only_;
  size_t room_;
  std::vector<Watched>& latest_;
  Description description_;
};

}  // namespace

Side::Side(ModelSource source, bool outputs_only, uint64_t seed)
    : source_(std::move(source)), outputs_only_(outputs_only) {
  if (source_.options.backend == BackendKind::kAuto) {
    fail(Code::kInvalidArgument, "the backend \"auto\" cannot be compared, since it chooses while ",
         "it runs; name cpu, vulkan, nnapi or reference");
  }
  source_.options.seed = seed;
}

void Side::start_caches() {
  const Description& description = source_.file->description();
  wiring_ = std::make_unique<Wiring>(description, find_pairs(description, {}));
}

std::span<const Spec> Side::inputs() const {
  return wiring_ ? wiring_->inputs : source_.file->description().inputs;
}

void Side::run(const TensorList& inputs, const CancelToken* token) {
  const Description& description = source_.file->description();
  size_t room = description.outputs.size();
  for (const OperatorUse& use : description.operators) room += outputs_only_ ? 0 : use.count;

  ModelSource exposed = source_;
  exposed.options.lazy = true;
  for (const std::string& pass : optimization_names()) {
    exposed.options.disabled_optimizations.push_back(pass);
  }
  while (true) {
    exposed.file = std::make_shared<ExposedFile>(source_, outputs_only_, room, tensors);
    try {
      const Model model(exposed, token);
      const std::unique_ptr<State> state = wiring_ ? model.new_state() : nullptr;
      results_.clear();
      model.run(inputs, results_, token, nullptr, state.get());
      const Report placement = model.placement();
      backend = placement.backend;
      fallback = placement.fallback;
      break;
    } catch (const TooFewOutputs& lack) {
      room = lack.needed;
    }
  }
  const auto entries = results_.entries().last(room);
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i].tensor = entries[i].tensor;
    tensors[i].is_coarse |= source_.options.precision != Precision::kF32;
  }
}

}  // namespace twite::conversion

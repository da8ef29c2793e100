#include "convert/diff.h"

#include "base/error.h"
#include "base/name_lists.h"
#include "convert/same_inputs.h"
#include "convert/side.h"
#include "formats/tensor_names.h"

namespace twite::conversion {
namespace {

// Whether the two are one network, in which a name is sure to mean one tensor, in one layout.
bool is_one_network(const Description& a, const Description& b) {
  const auto same = [](const OperatorUse& x, const OperatorUse& y) {
    return x.name == y.name && x.count == y.count;
  };
  return a.format == b.format && a.parameter_count == b.parameter_count &&
         std::ranges::equal(a.operators, b.operators, same);
}

bool goes_by(const Watched& tensor, const std::string& name) {
  return !name.empty() && (tensor.name == name || tensor.alias == name);
}

// The outputs that have no partner, in the file's order.
std::vector<size_t> lone_outputs(const std::vector<Watched>& tensors,
                                 FunctionRef<bool(size_t)> has_partner) {
  std::vector<size_t> places(tensors.size(), SIZE_MAX);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].output >= 0 && !has_partner(i)) places[tensors[i].output] = i;
  }
  std::erase(places, SIZE_MAX);
  return places;
}

// For each of the first's tensors, the second's or null.
std::vector<const Watched*> pair_tensors(const Side& first, const Side& second, bool one_network,
                                         std::vector<std::string>& notes) {
  const std::vector<Watched>& ours = first.tensors;
  const std::vector<Watched>& theirs = second.tensors;
  std::vector<const Watched*> partners(ours.size());
  // Outputs go with outputs if they can: one file's output may share a name with the other's
  // logits.
  const auto pair_by_name = [&](bool among_outputs) {
    for (size_t i = 0; i < ours.size(); ++i) {
      const Watched& a = ours[i];
      if (!one_network && a.output < 0 && a.name.starts_with(kMadeUpName)) continue;
      for (auto b = theirs.begin(); partners[i] == nullptr && b != theirs.end(); ++b) {
        const bool may_pair = among_outputs ? a.output >= 0 && b->output >= 0 : true;
        if (may_pair && (goes_by(*b, a.name) || goes_by(*b, a.alias))) partners[i] = &*b;
      }
    }
  };
  const auto lone_of = [&](const Side& side) {
    return lone_outputs(side.tensors, [&](size_t i) {
      return &side == &first ? partners[i] != nullptr
                             : std::ranges::count(partners, &theirs[i]) != 0;
    });
  };
  pair_by_name(true);
  pair_by_name(false);
  const std::vector<size_t> left = lone_of(first);
  const std::vector<size_t> right = lone_of(second);
  if (left.size() == right.size()) {
    for (size_t i = 0; i < left.size(); ++i) partners[left[i]] = &theirs[right[i]];
    return partners;
  }
  for (const Side* side : {&first, &second}) {
    std::vector<std::string> names;
    for (const size_t i : side == &first ? left : right) {
      names.push_back(quote(side->tensors[i].name));
    }
    if (names.empty()) continue;
    notes.push_back(str("only the ", side == &first ? "first" : "second", " model gives ",
                        join_some(names, ", ")));
  }
  return partners;
}

std::string index_text(int64_t position, Dims shape) {
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    const int64_t size = std::max<int64_t>(shape[axis], 1);
    shape[axis] = position % size;
    position /= size;
  }
  return str(shape);
}

// A table may have few rows, so seeded ids that are refused are drawn again from fewer.
std::vector<bench::InputNote> run_both(Side& first, Side& second, const TensorList& given,
                                       const DiffOptions& options) {
  bench::Recipe recipe{given, options.shapes, options.seed};
  if (bench::leaves_caches_to_a_state(first.source().file->description(), recipe)) {
    first.start_caches();
    second.start_caches();
  }
  const InputPairs pairs(first.inputs(), second.inputs());
  const std::vector<Spec> inputs = pairs.narrowed();
  for (;; recipe.id_bound = std::min<int64_t>(recipe.id_bound - 1, 2)) {
    bench::Batch batch = bench::make_inputs(inputs, recipe);
    const char* running = "the first model";
    try {
      first.run(batch.inputs, options.token.get());
      running = "the second model";
      second.run(pairs.translate(batch.inputs), options.token.get());
      return std::move(batch.notes);
    } catch (Failure& failure) {
      if (failure.code() == Code::kInvalidInput && batch.has_indices && recipe.id_bound > 1) {
        continue;
      }
      failure.add_context(running);
      throw;
    }
  }
}

}  // namespace

Diff diff_models(const ModelSource& first, const ModelSource& second, const TensorList& given,
                 const DiffOptions& options) {
  const Description& described = first.file->description();
  const Description& other = second.file->description();
  const bool one_network = is_one_network(described, other);
  // A .pte numbers its results by their instructions, which mean nothing in another program.
  const bool has_no_names = !one_network && described.format == "pte" && other.format == "pte";
  Side ours(first, options.outputs_only || has_no_names, options.seed);
  Side theirs(second, options.outputs_only || has_no_names, options.seed);
  Diff diff;
  if (has_no_names) diff.notes.emplace_back("two different .pte programs share only their outputs");
  diff.inputs = run_both(ours, theirs, given, options);
  diff.backends = {ours.backend, theirs.backend};
  for (const Side* side : {&ours, &theirs}) {
    if (side->fallback.empty()) continue;
    diff.notes.push_back(str("the ", side == &ours ? "first" : "second", " model ran on ",
                             side->backend, ", because ", side->fallback));
  }

  const std::vector<const Watched*> partners = pair_tensors(ours, theirs, one_network, diff.notes);
  for (size_t i = 0; i < partners.size(); ++i) {
    if (partners[i] == nullptr) continue;
    const Watched& a = ours.tensors[i];
    const Watched& b = *partners[i];
    const bool is_output = a.output >= 0 || b.output >= 0;
    const std::optional<Distance> distance = distance_between(
        a, b, options.tolerance, !one_network && !is_output, {options.token.get()});
    // Between two networks, such a name is taken for a coincidence.
    if (!distance && !one_network && !is_output) continue;
    diff.tensors.push_back({a.name, b.name, a.op, is_output,
                            str(a.tensor.dtype, ' ', a.tensor.shape),
                            str(b.tensor.dtype, ' ', b.tensor.shape), distance.has_value(),
                            distance.value_or(Distance()),
                            distance ? index_text(distance->worst, a.tensor.shape) : ""});
  }
  if (diff.tensors.empty()) {
    fail(Code::kInvalidArgument,
         "the two models have nothing to compare: ", join(diff.notes, "; "));
  }
  return diff;
}

}  // namespace twite::conversion

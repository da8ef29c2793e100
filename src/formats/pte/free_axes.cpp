#include "formats/pte/free_axes.h"

#include <algorithm>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/mishap.h"
#include "formats/pte/walk.h"
#include "graph/make.h"

namespace twite::pte {
namespace {

constexpr int kMostTrials = 8;
constexpr size_t kMostSymbols = 2048;
// How far below its bound a size is tried. One that must be a multiple of this much is still free.
constexpr int64_t kMostSteps = 128;

// Learns from checks which sizes are not free. All checks hold when each size is at its bound.
class Deductions {
 public:
  Deductions(const Method& method, std::vector<Spec>& inputs, const Graph& graph,
             const Cancellation& cancellation)
      : inputs_(inputs), symbols_(graph.symbols), cancellation_(cancellation) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      each_axis(inputs[i], [&](Spec::Axis& axis, int place) {
        const size_t next = sizes_.size();
        if (next < symbols_.size() && symbols_[next].name == axis.name) {
          sizes_.push_back(method.entries[method.inputs[i]].sizes[place]);
        }
      });
    }
    if (sizes_.size() <= kMostSymbols) learn_from(graph);
  }

  bool found_any() const { return found_any_; }

 private:
  static void each_axis(Spec& spec, FunctionRef<void(Spec::Axis&, int)> visit) {
    if (spec.optional || !spec.shape) return;
    for (int place = 0; place < std::ssize(*spec.shape); ++place) {
      if ((*spec.shape)[place].size < 0) visit((*spec.shape)[place], place);
    }
  }

  void learn_from(const Graph& graph) {
    for (const Check& check : graph.checks) {
      cancellation_.poll();
      const int highest = std::max(check.left.highest_symbol(), check.right.highest_symbol());
      if (check.kind == Check::Kind::kAtMost || highest < 0 || highest >= std::ssize(sizes_))
        continue;
      if (excess(check) == 0) learn_from(check, static_cast<size_t>(highest) + 1);
    }
    for (const Node& node : graph.nodes) {
      if (node.as<op::If>() == nullptr && node.as<op::Loop>() == nullptr) continue;
      Op op = node.op;
      for (const std::shared_ptr<const Graph>* region : regions_of(op)) learn_from(**region);
    }
  }

  // The sign of the left side's lead over the right one.
  int excess(const Check& check) const {
    const int64_t left = check.left.evaluate(sizes_);
    const int64_t right = check.right.evaluate(sizes_);
    return left == right ? 0 : left > right ? 1 : -1;
  }

  int excess_with(const Check& check, std::span<const size_t> lowered, int64_t size) {
    const int64_t bound = sizes_[lowered[0]];
    for (const size_t symbol : lowered) sizes_[symbol] = size;
    const int sign = excess(check);
    for (const size_t symbol : lowered) sizes_[symbol] = bound;
    return sign;
  }

  // How many sizes just below the bound make it hold, and of how many.
  std::pair<int, int> fits_below(const Check& check, std::span<const size_t> lowered) {
    const int64_t bound = sizes_[lowered[0]];
    std::pair<int, int> counts;
    for (int64_t size = std::max<int64_t>(bound - kMostSteps, 1); size < bound; ++size) {
      counts.first += excess_with(check, lowered, size) == 0 ? 1 : 0;
      ++counts.second;
    }
    return counts;
  }

  void learn_from(const Check& check, size_t symbol_count) {
    std::vector<size_t> involved;
    int pull = 0;
    for (size_t symbol = 0; symbol < symbol_count; ++symbol) {
      const int sign = excess_with(check, {&symbol, 1}, 1);
      if (sign != 0) involved.push_back(symbol);
      pull += sign;
    }
    if (std::cmp_equal(std::abs(pull), involved.size())) {
      // They all pull one way, so none can make up for another.
      for (const size_t symbol : involved) {
        if (fits_below(check, {&symbol, 1}).first == 0) replace(symbol, {sizes_[symbol]});
      }
    } else if (involved.size() == 2 && sizes_[involved[0]] == sizes_[involved[1]]) {
      const auto [fitting, tried] = fits_below(check, involved);
      const Symbol& first = symbols_[involved[0]];
      if (fitting == tried) replace(involved[1], {-1, first.name, {0, first.bounds.high}});
    }
  }

  // What is learnt about an axis that has changed already waits for the next trial.
  void replace(size_t symbol, const Spec::Axis& better) {
    for (Spec& spec : inputs_) {
      each_axis(spec, [&](Spec::Axis& axis, int) {
        if (axis.name != symbols_[symbol].name) return;
        const Bounds range = axis.range;
        axis = better;
        axis.range = range;
        spec.resizable = spec.resizable || better.size >= 0;
        found_any_ = true;
      });
    }
  }

  std::vector<Spec>& inputs_;
  const std::vector<Symbol>& symbols_;
  const Cancellation& cancellation_;
  std::vector<int64_t> sizes_;  // By symbol: its bound, or the example's size if it has none.
  bool found_any_ = false;
};

// Runs `body`, and says whether it ended well. What stops a trial is the real import's to report.
bool succeeds(FunctionRef<void()> body) {
  try {
    body();
    return true;
  } catch (const Failure& failure) {
    if (is_mishap(failure)) throw;
    return false;
  } catch (const MissingFacts&) {
    return false;
  } catch (const SizeTooComplex&) {
    return false;
  }
}

bool may_change(const Spec& spec) {
  const auto is_open = [](const Spec::Axis& axis) { return axis.size < 0; };
  return !spec.optional && spec.shape && std::ranges::any_of(*spec.shape, is_open);
}

}  // namespace

void settle_axes(const Method& method, Survey& survey, const Cancellation& cancellation) {
  Description& description = survey.description;
  for (int trial = 0; trial < kMostTrials && std::ranges::any_of(description.inputs, may_change);
       ++trial) {
    Builder builder;
    const bool whole =
        succeeds([&] { lower_method(method, survey, {{}, {}, cancellation}, builder); });
    const Graph& graph = builder.graph();
    bool found_any = false;
    succeeds([&] {
      found_any = Deductions(method, description.inputs, graph, cancellation).found_any();
    });
    if (found_any) continue;
    for (size_t i = 0; whole && i < description.outputs.size(); ++i) {
      std::vector<Spec::Axis>& axes = description.outputs[i].shape.emplace();
      for (const Size& size : graph.type(graph.outputs[i].value).shape) {
        axes.push_back({size.constant().value_or(-1), size.is_constant() ? "" : str(size)});
      }
    }
    return;
  }
}

std::vector<Value> add_inputs(Builder& builder, std::span<const Spec> specs,
                              std::span<const InputFacts> facts) {
  std::vector<Value> values(specs.size());
  std::unordered_map<std::string, Place> symbols;
  const InputFacts nothing;
  for (size_t i = 0, place = 0; i < specs.size(); ++i) {
    const Spec& spec = specs[i];
    if (spec.optional || !spec.shape) continue;
    const InputFacts& known = facts.empty() ? nothing : facts[place++];
    const std::optional<Dims> given = known.value ? known.value->shape() : known.shape;
    Shape shape;
    for (const Spec::Axis& axis : *spec.shape) {
      if (given) {
        const int64_t size = (*given)[std::ssize(shape)];
        const bool is_fixed = axis.size >= 0 && axis.range.high != axis.size;
        if (size > axis.range.high || (is_fixed && size != axis.size)) {
          fail(Code::kInvalidModel, "axis ", shape.size(), " of input ", quote(spec.name), " is ",
               size, ", but the export ", is_fixed ? "fixed it at " : "allows at most ",
               is_fixed ? axis.size : axis.range.high);
        }
        shape.emplace_back(size);
      } else if (axis.size >= 0) {
        shape.emplace_back(axis.size);
      } else {
        const auto [found, is_new] = symbols.try_emplace(axis.name, builder.graph().symbols.size());
        if (is_new) builder.add_symbol(axis.name, {1, axis.range.high});
        shape.emplace_back(builder.graph().symbols[found->second]);
      }
    }
    values[i] = builder.add_input(spec.name, {spec.dtype, shape});
    if (known.value) values[i] = make::constant(builder, *known.value);
  }
  return values;
}

}  // namespace twite::pte

#include "formats/pt2/symbols.h"

#include <algorithm>

#include "base/error.h"
#include "formats/pt2/size_text.h"
#include "graph/make.h"

namespace twite::pt2 {
namespace {

std::optional<Size> find_size(const Symbols& sizes, const std::string& name) {
  const auto found = sizes.find(name);
  return found == sizes.end() ? std::nullopt : std::optional(found->second);
}

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Whether some tensor's size is the sum of this symbol and another, as a cache's next length is.
bool is_extended(const Program& program, const std::string& symbol) {
  const std::string own = str("Symbol('", symbol, '\'');
  return std::ranges::any_of(program.records, [&](const Record& record) {
    return std::ranges::any_of(record.sizes, [&](const Extent& extent) {
      const std::string& text = extent.expression;
      return text.starts_with("Add(Symbol(") && mentions(text, ", Symbol(") && mentions(text, own);
    });
  });
}

// Calls `visit(input, axis, extent)` for each axis of each tensor among the inputs.
void each_axis(const Program& program, FunctionRef<void(size_t, size_t, const Extent&)> visit) {
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const std::optional<ValueNumber>& value = program.inputs[i].operand.value;
    if (!value || program.records[*value].kind != Record::Kind::kTensor) continue;
    const std::vector<Extent>& sizes = program.records[*value].sizes;
    for (size_t axis = 0; axis < sizes.size(); ++axis) visit(i, axis, sizes[axis]);
  }
}

bool is_named_as_cache(const std::string& input) { return input.starts_with("past"); }

// Tracing records a minimum of 2 whatever the model takes, and a cache starts empty.
Bounds admitted(const Program& program, const std::string& symbol, const std::string& input) {
  const auto found = program.ranges.find(symbol);
  Bounds range = found == program.ranges.end() ? Bounds{0, kMaxSymbolValue} : found->second;
  if (range.low == 2) range.low = is_named_as_cache(input) || is_extended(program, symbol) ? 0 : 1;
  range.low = std::max<int64_t>(range.low, 0);
  if (range.low > range.high)
    fail(Code::kInvalidModel, "the range of ", quote(symbol), " is empty");
  return range;
}

void merge_equal_symbols(const Program& program, std::string_view guard, Symbols& symbols) {
  const size_t sign = guard.find(" == ");
  if (sign == std::string_view::npos) return;
  std::vector<Size> seen;
  const auto lookup = [&](const std::string& name) {
    std::optional<Size> size;
    each_axis(program, [&](size_t input, size_t axis, const Extent& extent) {
      if (name == str(program.inputs[input].path, '/', axis)) size = size_of(extent, symbols);
    });
    if (size && size->as_symbol() != nullptr) seen.push_back(*size);
    return size;
  };
  if (guard.find(" or ") != std::string_view::npos) return;
  const auto left = size_of_text(guard.substr(0, sign), lookup);
  const auto right = size_of_text(guard.substr(sign + 4), lookup);
  if (!left || !right) return;
  for (const Size& a : seen) {
    const Size b = a - (*left - *right);
    if (b.as_symbol() == nullptr || a == b) continue;
    Symbol merged = *a.as_symbol();
    merged.bounds = {std::max(a.bounds().low, b.bounds().low),
                     std::min(a.bounds().high, b.bounds().high)};
    if (merged.bounds.low > merged.bounds.high) return;
    for (auto& [name, size] : symbols) {
      if (size == a || size == b) size = Size(merged);
    }
    return;
  }
}

// If `extent` is a * symbol + b for one symbol that is not known yet, makes that known.
void solve(const Extent& extent, const Size& size, Symbols& symbols) {
  std::vector<std::string> unknown;
  const auto at = [&](int64_t guess) {
    return size_of_text(extent.expression, [&](const std::string& name) -> std::optional<Size> {
      if (!symbols.contains(name)) unknown.push_back(name);
      return find_size(symbols, name).value_or(guess);
    });
  };
  const auto first = at(1);
  if (!first || unknown.size() != 1) return;
  const int64_t slope = (at(2).value_or(*first) - *first).constant().value_or(0);
  if (slope <= 0 || at(9) != *first + Size(slope) * 8) return;
  symbols[unknown[0]] = floor_div(size - *first, slope) + 1;
}

// Tracing also guards what only settles strides and broadcasting: that a size is not 1, and that a
// slice of a table is not the whole table.
bool is_about_strides(const Program& program, const std::string& guard) {
  const size_t sign = guard.rfind(" != ");
  if (sign == std::string::npos || mentions(guard, "%") || mentions(guard, " and ")) return false;
  const std::string bound = std::string(guard).replace(sign, 4, " <= ");
  return guard.ends_with(" != 1") || std::ranges::count(program.guards, bound) > 0;
}

// Tracing took every size to be 2 or more, so its own inequalities may count a size of 1 as 2.
bool may_count_one_as_two(const std::string& guard) {
  if (mentions(guard, " == ") || mentions(guard, "%")) return false;
  return inputs_in(guard).size() == 1 || mentions(guard, " != ") || guard.ends_with(" >= 2") ||
         guard.ends_with(" > 1");
}

// `sizes` and `examples` are by the names in guards.
void require_guard(Builder& builder, const std::string& guard, const Symbols& sizes,
                   const Symbols& examples) {
  const std::vector<std::string> names = inputs_in(guard);
  const auto is_given = [&](const std::string& name) { return sizes.contains(name); };
  if (!std::ranges::all_of(names, is_given)) return;
  const auto truth_from = [&](int64_t least) {
    return size_of_text(guard, [&](const std::string& name) {
      const auto size = find_size(sizes, name);
      return size && examples.contains(name) ? std::optional(max(*size, least)) : size;
    });
  };
  Size holds = 1;
  if (const auto truth = truth_from(0)) {
    holds = may_count_one_as_two(guard) ? max(*truth, truth_from(2).value_or(0)) : *truth;
  } else {
    // It is more than integer arithmetic, and all that is known is that it held for the example.
    for (const std::string& name : names) {
      const Size distance = sizes.at(name) - find_size(examples, name).value_or(sizes.at(name) + 1);
      holds = min(holds, 1 - max(distance, -distance));
    }
  }
  builder.set_origin(std::make_shared<Origin>(guard, "guard"));
  in_context([&] { return printable(guard); },
             [&] {
               builder.require_at_most(
                   1, holds, "the export assumed this of the sizes, and it does not hold");
             });
}

Shape input_shape(Builder& builder, const Spec& spec, const InputFacts& facts, Symbols& named) {
  const std::optional<Dims> known = facts.value ? facts.value->shape() : facts.shape;
  Shape shape;
  for (const Spec::Axis& axis : spec.shape.value_or(std::vector<Spec::Axis>())) {
    if (axis.size >= 0) {
      shape.emplace_back(axis.size);
    } else if (known) {
      shape.emplace_back((*known)[std::ssize(shape)]);
      builder.require_at_most(axis.range.low, shape.back(), "a size is below the export's range");
      builder.require_at_most(shape.back(), axis.range.high, "a size is above the export's range");
      builder.require_equal(shape.back(), named.emplace(axis.name, shape.back()).first->second,
                            "two sizes must be equal");
    } else {
      // Much more can be proved without 0, which is rare enough to get an import of its own.
      const int64_t low = is_named_as_cache(spec.name) ? 0 : std::min<int64_t>(1, axis.range.high);
      const Bounds bounds{std::max(axis.range.low, low), axis.range.high};
      if (!named.contains(axis.name)) named[axis.name] = builder.add_symbol(axis.name, bounds);
      shape.push_back(named[axis.name]);
    }
  }
  return shape;
}

}  // namespace

std::optional<Size> size_of(const Extent& extent, const Symbols& symbols) {
  if (extent.expression.empty()) return extent.example;
  return size_of_text(extent.expression,
                      [&](const std::string& name) { return find_size(symbols, name); });
}

Symbols declared_symbols(const Program& program) {
  Symbols symbols;
  each_axis(program, [&](size_t input, size_t, const Extent& extent) {
    size_of_text(extent.expression, [&](const std::string& name) -> std::optional<Size> {
      const Symbol symbol{static_cast<int>(symbols.size()), name,
                          admitted(program, name, program.inputs[input].path)};
      return symbols.emplace(name, Size(symbol)).first->second;
    });
  });
  for (const std::string& guard : program.guards) merge_equal_symbols(program, guard, symbols);
  return symbols;
}

std::vector<Spec::Axis> declared_shape(const Record& record, const Symbols& symbols) {
  std::vector<Spec::Axis> shape;
  if (record.kind != Record::Kind::kTensor) return shape;
  for (const Extent& extent : record.sizes) {
    const auto size = size_of(extent, symbols);
    if (!size) {
      shape.push_back({-1, str(printable(record.name), '_', shape.size())});
    } else if (const auto known = size->constant()) {
      if (*known < 0) fail(Code::kInvalidModel, quote(record.name), " has a negative size");
      shape.push_back({*known});
    } else {
      const auto limit = [](int64_t end) { return std::clamp<int64_t>(end, 0, kMaxSymbolValue); };
      shape.push_back({-1, str(*size), {limit(size->bounds().low), limit(size->bounds().high)}});
    }
  }
  return shape;
}

std::vector<Value> add_inputs(Builder& builder, const Program& program, std::span<const Spec> specs,
                              std::span<const InputFacts> facts, Symbols& symbols) {
  std::vector<Value> values(specs.size());
  Symbols named;
  const InputFacts nothing;
  for (size_t i = 0, place = 0; i < specs.size(); ++i) {
    if (specs[i].optional) continue;
    const InputFacts& known = facts.empty() ? nothing : facts[place++];
    const Shape shape = in_context([&] { return str("input ", quote(specs[i].name)); },
                                   [&] { return input_shape(builder, specs[i], known, named); });
    values[i] = builder.add_input(specs[i].name, {specs[i].dtype, shape});
    if (known.value) values[i] = make::constant(builder, *known.value);
  }

  Symbols axes;
  Symbols examples;
  for (const bool lone : {true, false}) {
    each_axis(program, [&](size_t input, size_t axis, const Extent& extent) {
      if (!values[input] || extent.expression.starts_with("Symbol") != lone) return;
      Shape shape = values[input].shape();
      axes[str(specs[input].name, '/', axis)] = shape[axis];
      examples[str(specs[input].name, '/', axis)] = extent.example;
      solve(extent, shape[axis], symbols);
      const auto derived = size_of(extent, symbols);
      if (!derived || *derived == shape[axis]) return;
      builder.set_origin(std::make_shared<Origin>(specs[input].name, "input"));
      in_context([&] { return str("axis ", axis, " of input ", quote(specs[input].name)); },
                 [&] {
                   builder.require_equal(shape[axis], *derived,
                                         "its size breaks a relation of the export");
                 });
      shape[axis] = *derived;
      values[input] = make::reshape(values[input], shape);
    });
  }
  for (const std::string& guard : program.guards) {
    if (is_about_strides(program, guard)) continue;
    for (const std::string& name : inputs_in(guard)) {
      const auto input =
          static_cast<size_t>(std::ranges::find(specs, name, &Spec::name) - specs.begin());
      if (input == specs.size() || !values[input] || values[input].rank() != 0) continue;
      axes[name] = builder.sizes_in(values[input], "an integer input")[0];
    }
    require_guard(builder, guard, axes, examples);
  }
  builder.set_origin(nullptr);
  return values;
}

}  // namespace twite::pt2

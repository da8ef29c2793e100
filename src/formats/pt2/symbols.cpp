#include "formats/pt2/symbols.h"

#include <algorithm>

#include "base/error.h"
#include "formats/pt2/arithmetic.h"
#include "graph/make.h"

namespace twite::pt2 {
namespace {

std::optional<Size> find_size(const Symbols& sizes, const std::string& name) {
  const auto found = sizes.find(name);
  return found == sizes.end() ? std::nullopt : std::optional(found->second);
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

// Tracing records a minimum of 2 whatever the model takes, and a cache starts empty.
Bounds admitted(const Program& program, const std::string& symbol, const std::string& input) {
  const auto found = program.ranges.find(symbol);
  Bounds range = found == program.ranges.end() ? Bounds{0, kMaxSymbolValue} : found->second;
  if (range.low == 2) range.low = input.starts_with("past") ? 0 : 1;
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
  if (slope <= 0 || at(9) != *first + 8 * slope) return;
  symbols[unknown[0]] = floor_div(size - *first, slope) + 1;
}

// Tracing took every size to be 2 or more, so an inequality may count a size of 1 as 2.
void require_guard(Builder& builder, const std::string& guard, const Symbols& axes) {
  const auto truth_from = [&](int64_t least) {
    return size_of_text(guard, [&](const std::string& name) {
      const auto size = find_size(axes, name);
      return size ? std::optional(max(*size, least)) : std::nullopt;
    });
  };
  const auto truth = truth_from(0);
  if (!truth) return;
  const bool equality = guard.find(" == ") != std::string::npos;
  const Size holds = equality ? *truth : max(*truth, truth_from(2).value_or(0));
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
      const int64_t low = spec.name.starts_with("past") ? 0 : std::min<int64_t>(1, axis.range.high);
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
  for (const bool lone : {true, false}) {
    each_axis(program, [&](size_t input, size_t axis, const Extent& extent) {
      if (!values[input] || extent.expression.starts_with("Symbol") != lone) return;
      Shape shape = values[input].shape();
      axes[str(specs[input].name, '/', axis)] = shape[axis];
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
  for (const std::string& guard : program.guards) require_guard(builder, guard, axes);
  builder.set_origin(nullptr);
  return values;
}

}  // namespace twite::pt2

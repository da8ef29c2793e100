#include "formats/aten/call.h"

#include "formats/aten/parameters.h"

namespace twite::aten {
namespace {

std::span<const Argument> items_of(const Argument& argument) {
  if (const auto* items = argument.as<Argument::List>()) return *items;
  return {&argument, argument.is_none() ? size_t{0} : size_t{1}};
}

Size size_of(const Argument& argument, std::string_view name) {
  if (const auto* flag = argument.as<bool>()) return *flag ? 1 : 0;
  const auto* size = argument.as<Size>();
  expect(size != nullptr, "its argument ", name, " must hold integers");
  return *size;
}

double real_of(Builder& builder, const Argument& argument, std::string_view name) {
  if (const auto* real = argument.as<double>()) return *real;
  if (const auto* late = argument.as<LateNumber>()) {
    return builder.evaluate(make::reshape(late->value, {}), "a number").to_floats()[0];
  }
  expect(argument.is_number(), "its argument ", name, " must be a number");
  return static_cast<double>(builder.constant_size(size_of(argument, name), "a number"));
}

}  // namespace

Call::Call(const Operator& row, std::string_view name, std::vector<Passed> passed, Site site)
    : name_(name), site_(std::move(site)) {
  const std::vector<Parameter> parameters = parameters_of(row);
  std::vector<std::optional<Argument>> given(parameters.size());
  for (size_t i = 0; i < passed.size(); ++i) {
    const std::string why = refusal(parameters, passed[i].name, i, &passed[i].argument);
    if (!why.empty()) fail(Code::kUnsupported, why);
    const size_t place = place_of(parameters, passed[i].name, i).value_or(0);
    expect(!given[place], "its argument ", parameters[place].name, " is given twice");
    given[place] = std::move(passed[i].argument);
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::optional<Argument>& argument = given[i] ? given[i] : parameters[i].fallback;
    if (!argument) fail(Code::kInvalidModel, "its argument ", parameters[i].name, " is missing");
    arguments_.push_back({parameters[i].name, *argument});
  }
}

const Call::Bound* Call::find(std::string_view name) const {
  for (const Bound& bound : arguments_) {
    if (bound.name == name) return &bound;
  }
  return nullptr;
}

const Argument& Call::operator[](std::string_view name) const {
  const Bound* bound = find(name);
  // Rows that share a lowering are told apart by has(), which a None in the wrong place misleads.
  expect(bound != nullptr, "an argument that it needs is None");
  return bound->argument;
}

const Argument& Call::operator[](size_t position) const {
  if (position >= arguments_.size()) {
    fail(Code::kInternal, "the row of ", name_, " has no argument ", position);
  }
  return arguments_[position].argument;
}

bool Call::has(std::string_view name) const {
  const Bound* bound = find(name);
  return bound != nullptr && !bound->argument.is_none();
}

Call Call::with(std::string_view name, Argument argument) const {
  Call copy = *this;
  if (const Bound* bound = find(name)) {
    copy.arguments_[static_cast<size_t>(bound - arguments_.data())].argument = std::move(argument);
  } else {
    copy.arguments_.push_back({name, std::move(argument)});
  }
  return copy;
}

Value Call::self() const {
  const auto* value = (*this)[size_t{0}].as<Value>();
  expect(value != nullptr, "its first argument must be a tensor");
  return *value;
}

Value Call::tensor(std::string_view name) const {
  const auto* value = (*this)[name].as<Value>();
  expect(value != nullptr, "its argument ", name, " must be a tensor");
  return *value;
}

Value Call::tensor(std::string_view name, int least_rank, int most_rank) const {
  const Value value = tensor(name);
  if (value.rank() < least_rank || value.rank() > most_rank) {
    const bool few = value.rank() < least_rank;
    const char* bound = few ? "at least " : "at most ";
    fail(Code::kInvalidModel, "its argument ", name, " is ", value.type(),
         ", but its rank must be ", least_rank == most_rank ? "" : bound,
         few ? least_rank : most_rank);
  }
  return value;
}

Value Call::optional_tensor(std::string_view name) const {
  return has(name) ? tensor(name) : Value();
}

std::vector<Value> Call::tensors(std::string_view name) const {
  std::vector<Value> values;
  for (const Argument& item : items_of((*this)[name])) {
    const auto* value = item.as<Value>();
    expect(value != nullptr || item.is_none(), "its argument ", name, " must hold tensors");
    values.push_back(value != nullptr ? *value : Value());
  }
  return values;
}

DType Call::promoted(std::initializer_list<std::string_view> names) const {
  std::vector<Argument> chosen;
  for (const std::string_view name : names) chosen.push_back((*this)[name]);
  return result_type(chosen);
}

Size Call::size(std::string_view name) const { return size_of((*this)[name], name); }

Shape Call::sizes(std::string_view name) const {
  Shape shape;
  for (const Argument& item : items_of((*this)[name])) shape.push_back(size_of(item, name));
  return shape;
}

int64_t Call::integer(std::string_view name) const {
  return builder().constant_size(size(name), "an integer argument");
}

Ints Call::integers(std::string_view name) const {
  Ints all;
  for (const Size& size : sizes(name)) {
    all.push_back(builder().constant_size(size, "an integer argument"));
  }
  return all;
}

Dims Call::integers(std::string_view name, int count) const {
  const Ints all = integers(name);
  if (all.size() == 1) return Dims::filled(count, all[0]);
  expect(std::ssize(all) == count, "its argument ", name, " has ", all.size(),
         " values, but needs ", count);
  return Dims(all);
}

double Call::real(std::string_view name) const { return real_of(builder(), (*this)[name], name); }

float Call::share(std::string_view name) const {
  const double value = has(name) ? real(name) : 0;
  expect(value >= 0 && value <= 1, "its probability is ", value);
  return static_cast<float>(value);
}

std::vector<double> Call::reals(std::string_view name) const {
  std::vector<double> all;
  for (const Argument& item : items_of((*this)[name])) {
    all.push_back(real_of(builder(), item, name));
  }
  return all;
}

bool Call::flag(std::string_view name) const { return has(name) && real(name) != 0; }

std::string_view Call::text(std::string_view name) const {
  if (!has(name)) return {};
  const auto* text = (*this)[name].as<std::string>();
  expect(text != nullptr, "its argument ", name, " must be a text");
  return *text;
}

DType Call::dtype(std::string_view name, DType fallback) const {
  if (!has(name)) return fallback;
  const auto* dtype = (*this)[name].as<DType>();
  expect(dtype != nullptr, "its argument ", name, " must be an element type");
  return *dtype;
}

int Call::axis(std::string_view name, int rank) const {
  return make::axis_in(integer(name), std::max(rank, 1));
}

Dims Call::axes(std::string_view name, int rank) const {
  const Dims sorted = make::axes_in(integers(name), std::max(rank, 1));
  return rank == 0 ? Dims() : sorted;
}

}  // namespace twite::aten

#include "formats/aten/parameters.h"

#include "base/text.h"
#include "formats/lowering/words.h"
#include "formats/numerals.h"

namespace twite::aten {
namespace {

Argument written_value(std::string_view text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return {text == "True"};
  if (text.starts_with('[')) {
    Argument::List items;
    for (const std::string_view item : lowering::words_of(text.substr(1, text.size() - 2), ',')) {
      items.push_back(written_value(item));
    }
    return {std::move(items)};
  }
  if (const auto integer = parse_integer(text)) return {Size(*integer)};
  if (const auto real = parse_real(text)) return {*real};
  return {std::string(text)};
}

void add_parameters(std::string_view text, std::vector<Parameter>& parameters) {
  for (const std::string_view word : lowering::words_of(text)) {
    const size_t sign = word.find('=');
    if (word == "FACTORY") {
      add_parameters("dtype=None layout=None device=None pin_memory=None", parameters);
    } else if (sign == std::string_view::npos) {
      parameters.push_back({word});
    } else {
      const bool pinned = word.substr(sign).starts_with("==");
      parameters.push_back(
          {word.substr(0, sign), written_value(word.substr(sign + (pinned ? 2 : 1))), pinned});
    }
  }
}

}  // namespace

std::string python_text(const Argument& argument) {
  if (argument.is_none()) return "None";
  if (const auto* flag = argument.as<bool>()) return *flag ? "True" : "False";
  if (const auto* size = argument.as<Size>()) return str(*size);
  if (const auto* real = argument.as<double>()) return str(*real);
  if (const auto* text = argument.as<std::string>()) return quote(*text);
  if (const auto* dtype = argument.as<DType>()) return str(*dtype);
  const auto* items = argument.as<Argument::List>();
  if (items == nullptr) return "a tensor";
  std::vector<std::string> texts;
  for (const Argument& item : *items) texts.push_back(python_text(item));
  return list(texts);
}

FixedValue fixed_value(const Argument& constant) {
  if (const auto* flag = constant.as<bool>()) return *flag;
  if (const auto* size = constant.as<Size>()) return size->constant().value_or(0);
  if (const auto* real = constant.as<double>()) return *real;
  if (const auto* text = constant.as<std::string>()) return *text;
  return {};
}

std::vector<Parameter> parameters_of(const Operator& row) {
  std::vector<Parameter> parameters;
  add_parameters(row.arguments, parameters);
  return parameters;
}

std::optional<size_t> place_of(std::span<const Parameter> parameters, std::string_view name,
                               size_t position) {
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].name == name) return i;
  }
  const bool by_position = name.empty() || (position == 0 && (name == "self" || name == "input"));
  if (by_position && position < parameters.size()) return position;
  return std::nullopt;
}

std::string refusal(std::span<const Parameter> parameters, std::string_view name, size_t position,
                    const Argument* argument) {
  const auto place = place_of(parameters, name, position);
  if (!place) return name.empty() ? str("argument ", position) : str("argument ", printable(name));
  const Parameter& parameter = parameters[*place];
  if (!parameter.pinned || !parameter.fallback || argument == nullptr) return {};
  const std::string given = python_text(*argument);
  if (given == python_text(*parameter.fallback)) return {};
  return str("argument ", parameter.name, " = ", given);
}

}  // namespace twite::aten

#include "signature.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "array.h"
#include "failure.h"
#include "text.h"

namespace twite::cli {
namespace {

// With the fewest digits that give the same number when they are passed back.
std::string number_text(double number) {
  for (int digits = 6;; ++digits) {
    std::string text = format("%.*g", digits, number);
    if (digits == 17 || std::strtod(text.c_str(), nullptr) == number) return text;
  }
}

std::string value_text(const FixedValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "True" : "False";
  if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
  if (const auto* number = std::get_if<double>(&value)) return number_text(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return quote(*text);
  return "None";
}

}  // namespace

Rows spec_details(const Spec& spec) {
  Rows rows;
  if (!spec.alias.empty()) rows.push_back({"alias", spec.alias});
  if (!spec.description.empty()) rows.push_back({"description", shorten(spec.description)});
  if (spec.quantization) rows.push_back({"quantization", describe(*spec.quantization)});
  if (const auto& how = spec.normalization) {
    rows.push_back({"normalization",
                    "mean " + list_numbers(how->mean) + ", std " + list_numbers(how->deviation)});
  }
  if (!spec.labels.empty()) {
    constexpr size_t kShown = 4;
    std::string text =
        format("%zu%s:", spec.labels.size(), spec.labels_name_values ? " for its values" : "");
    for (size_t i = 0; i < std::min(spec.labels.size(), kShown); ++i) {
      text += " \"" + shorten(spec.labels[i]) + '"';
    }
    rows.push_back({"labels", text + (spec.labels.size() > kShown ? " ..." : "")});
  }
  return rows;
}

Rows spec_tree(const std::vector<Spec>& specs) {
  Rows rows;
  std::vector<std::string> open;  // The paths above the next row, each with its last dot.
  for (size_t i = 0; i < specs.size(); ++i) {
    const Spec& spec = specs[i];
    while (!open.empty() && !spec.name.starts_with(open.back())) open.pop_back();
    const auto indented = [&](size_t end) {
      const size_t begin = open.empty() ? 0 : open.back().size();
      return std::string(2 * open.size(), ' ') + spec.name.substr(begin, end - begin);
    };
    for (size_t dot = spec.name.find('.', open.empty() ? 0 : open.back().size());
         dot != std::string::npos && i + 1 < specs.size(); dot = spec.name.find('.', dot + 1)) {
      std::string path = spec.name.substr(0, dot + 1);
      if (!specs[i + 1].name.starts_with(path)) break;
      rows.push_back({indented(dot)});
      open.push_back(std::move(path));
    }
    const char* note = spec.optional ? "unused" : spec.resizable ? "resizable" : "";
    rows.push_back({indented(spec.name.size()),
                    spec.fixed ? "= " + value_text(*spec.fixed) : describe(spec),
                    spec.fixed ? "fixed at export" : note});
  }
  return rows;
}

Rows size_ranges(const std::vector<Spec>& specs) {
  Rows rows;
  for (const Spec& spec : specs) {
    for (size_t axis = 0; axis < spec.shape.size(); ++axis) {
      const int64_t least = spec.min_sizes[axis];
      const int64_t most = spec.max_sizes[axis];
      if (spec.shape[axis] >= 0 || (least == 0 && most == INT64_MAX)) continue;
      std::vector<std::string> row = {
          spec.size_names[axis],
          std::to_string(least) + (most == INT64_MAX ? " or more" : " to " + std::to_string(most))};
      if (std::ranges::count(rows, row) == 0) rows.push_back(std::move(row));
    }
  }
  return rows;
}

void set_fixed_value(const Spec& spec, const std::string& text, Tensors& inputs) {
  const char* end = text.data() + text.size();
  int64_t integer = 0;
  const auto whole = std::from_chars(text.data(), end, integer);
  char* stop = nullptr;
  const double number = std::strtod(text.c_str(), &stop);
  const std::string word = lower_case(text);

  inputs.set_string(spec.name, text);
  if (text.empty() || (spec.fixed && std::holds_alternative<std::string>(*spec.fixed))) return;
  if (word == "none") {
    inputs.set_none(spec.name);
  } else if (word == "true" || word == "false") {
    inputs.set_bool(spec.name, word == "true");
  } else if (whole.ec == std::errc() && whole.ptr == end) {
    inputs.set_int(spec.name, integer);
  } else if (stop == end) {
    inputs.set_float(spec.name, number);
  }
}

bool set_scalar(const Spec& spec, const std::string& text, Tensors& inputs) {
  if (!spec.has_shape || !spec.shape.empty() || bits_of(spec.dtype) < 8) return false;
  const std::string word = lower_case(text);
  const std::string digits = word == "true" ? "1" : word == "false" ? "0" : text;
  const char* end = digits.data() + digits.size();
  char* stop = nullptr;
  const double number = std::strtod(digits.c_str(), &stop);
  if (digits.empty() || stop != end) return false;

  int64_t integer = 0;
  const auto whole = std::from_chars(digits.data(), end, integer);
  if (spec.dtype == DType::kInt64 && whole.ec == std::errc() && whole.ptr == end) {
    inputs.set(spec.name, spec.dtype, spec.shape, &integer,
               sizeof integer);  // A double would round.
    return true;
  }
  if (!can_hold(spec.dtype, number) && !(is_float(spec.dtype) && std::isinf(number))) {
    throw Failure("input " + quote(spec.name) + " takes " + name_of(spec.dtype) +
                  ", which cannot hold " + text);
  }
  const std::string bytes = encode_element(spec.dtype, number);
  inputs.set(spec.name, spec.dtype, spec.shape, bytes.data(), bytes.size());
  return true;
}

}  // namespace twite::cli

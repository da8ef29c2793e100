#include "runtime/signature.h"

#include <algorithm>

#include "base/error.h"
#include "base/name_lists.h"
#include "runtime/fixed_value.h"
#include "runtime/real_values.h"
#include "runtime/storage.h"

namespace twite {
namespace {

std::string axis_text(const Spec::Axis& axis) {
  return axis.size >= 0 ? str(axis.size) : printable(axis.name);
}

bool is_absent(const TensorView& tensor) { return tensor.dtype == DType::kUnknown; }

bool has_rank(const Spec& spec, const TensorView& tensor) {
  return spec.shape && std::ssize(*spec.shape) == tensor.shape.size();
}

bool admits(const Spec::Axis& axis, int64_t size) {
  if (axis.size >= 0) return axis.size == size;
  return size >= axis.range.low && (size <= axis.range.high || axis.range.high >= kMaxSymbolValue);
}

bool has_sizes(const Spec& spec, const TensorView& tensor) {
  return !spec.shape || std::ranges::equal(*spec.shape, tensor.shape, admits);
}

bool takes_type(const Spec& spec, const TensorView& tensor) {
  return spec.dtype == tensor.dtype || (spec.quantization && is_float(tensor.dtype));
}

bool may_take(const Spec& spec, const TensorView& tensor) {
  return takes_type(spec, tensor) &&
         (has_sizes(spec, tensor) || (spec.resizable && (spec.any_rank || has_rank(spec, tensor))));
}

// A note for a tensor of another type, where there is more to say than that it is.
std::string note_on_type(const Spec& spec, const TensorView& tensor) {
  const auto is_byte = [](DType dtype) { return dtype == DType::kI8 || dtype == DType::kU8; };
  std::vector<std::string> ways;
  std::string reason = "; the input is quantized";
  if (is_byte(spec.dtype) && is_byte(tensor.dtype)) {
    const bool wants_signed = spec.dtype == DType::kI8;
    reason = str("; ", wants_signed ? "unsigned" : "signed", " bytes would be misread as ",
                 wants_signed ? "signed" : "unsigned", " ones");
    ways.push_back(str(wants_signed ? "subtract 128 from" : "add 128 to",
                       " each to move them into the range of ", spec.dtype));
  }
  if (const auto& how = spec.quantization) {
    ways.push_back("pass the real values as floats, which Twite quantizes");
    if (how->scales.size() == 1) {
      ways.back() +=
          str(" with scale ", double{how->scales[0]}, " and zero point ", how->zero_points[0]);
    }
  }
  return ways.empty() ? "" : str(reason, ": ", join(ways, ", or "));
}

// A note for a tensor that is right but for one fixed size or for a range, and otherwise "".
std::string note_on_size(const Spec& spec, const TensorView& tensor) {
  if (!spec.shape || !has_rank(spec, tensor)) return {};
  std::vector<int> wrong;
  for (int axis = 0; axis < tensor.shape.size(); ++axis) {
    const Spec::Axis& declared = (*spec.shape)[axis];
    if (admits(declared, tensor.shape[axis])) continue;
    if (declared.size < 0) {
      const auto [low, high] = declared.range;
      return str("; ", printable(declared.name), " is ", tensor.shape[axis],
                 ", outside the range that was set at export: ", low,
                 high >= kMaxSymbolValue ? " or more" : str(" to ", high));
    }
    wrong.push_back(axis);
  }
  return wrong.size() == 1 ? str("; the size of axis ", wrong[0], " was fixed at export") : "";
}

// The input that is not given yet and is most like `name`, if any is like it.
const Spec* suggest(std::span<const Spec> inputs, const TensorList& given, std::string_view name) {
  constexpr size_t kLongestCompared = 200;
  if (name.size() > kLongestCompared) return nullptr;
  const Spec* best = nullptr;
  size_t least = std::max<size_t>(name.size() / 3, 1) + 1;
  for (const Spec& input : inputs) {
    if (input.name.size() > kLongestCompared || given.find(input.name) != nullptr) continue;
    // The beginning of a name, or a nested input without its path, is as good as one edit away.
    const bool is_part = input.name.starts_with(name) || input.name.ends_with(str('.', name));
    const size_t distance = is_part ? 1 : edit_distance(name, input.name);
    if (distance < least) {
      least = distance;
      best = &input;
    }
  }
  return best;
}

}  // namespace

bool fits(const Spec& spec, const TensorView& tensor) {
  return spec.dtype == tensor.dtype && has_sizes(spec, tensor);
}

const Spec* find_spec(std::span<const Spec> specs, std::string_view name) {
  auto found = std::ranges::find(specs, name, &Spec::name);
  if (found == specs.end() && !name.empty()) found = std::ranges::find(specs, name, &Spec::alias);
  return found == specs.end() ? nullptr : &*found;
}

void describe_as(const Type& type, Spec& spec) {
  std::vector<Spec::Axis> axes;
  for (const Size& size : type.shape) {
    const auto constant = size.constant();
    axes.push_back({constant.value_or(-1), constant ? "" : str(size)});
  }
  spec.dtype = type.dtype;
  spec.shape = std::move(axes);
}

std::string type_text(const Spec& spec) {
  if (!spec.shape) return str(spec.dtype, " of any shape");
  std::vector<std::string> axes;
  for (const Spec::Axis& axis : *spec.shape) axes.push_back(axis_text(axis));
  return str(spec.dtype, ' ', list(axes));
}

Signature::Signature(std::span<const Spec> inputs) : inputs_(inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!places_.emplace(inputs[i].name, i).second) {
      fail(Code::kInvalidModel, "the model has two inputs named ", quote(inputs[i].name));
    }
    if (!inputs[i].optional) ++required_;
    if (!inputs[i].optional || inputs.size() == 1) lone_ = i;
  }
  if (required_ > 1) lone_.reset();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].alias.empty()) places_.emplace(inputs[i].alias, i);  // A name goes before it.
  }
}

void Signature::bind(const TensorList& given, std::vector<TensorView>& bound,
                     std::vector<Buffer>& converted) const {
  bound.assign(inputs_.size(), {});
  bool all_fit = true;
  size_t required = 0;
  for (const TensorList::Entry& entry : given.entries()) {
    const bool lone = entry.name.empty() && lone_ && given.entries().size() == 1;
    const auto found = places_.find(lone ? inputs_[*lone_].name : entry.name);
    if (found == places_.end()) fail_unknown(given, entry.name);
    const Spec& spec = inputs_[found->second];
    if (!is_absent(bound[found->second])) {
      fail_with(str("input ", quote(spec.name), " was given twice: ", quote(spec.alias),
                    " is another name for it"));
    }
    if (!bind_one(found->second, entry, bound[found->second])) continue;
    all_fit = all_fit && may_take(spec, entry.tensor);
    if (!spec.optional) ++required;
  }
  if (required != required_) fail_missing(bound);
  if (!all_fit) fail_with(find_mismatch(bound, false));
  for (size_t i = 0; i < bound.size(); ++i) {
    if (is_absent(bound[i]) || bound[i].dtype == inputs_[i].dtype) continue;
    converted.resize(bound.size());
    quantize(i, bound[i], converted[i]);
  }
}

void Signature::quantize(size_t place, TensorView& bound, Buffer& memory) const {
  const Spec& spec = inputs_[place];
  if (!spec.quantization) return;
  const size_t bytes = byte_size(spec.dtype, element_count(bound.shape));
  refit(memory, bytes);
  const TensorView integers{spec.dtype, bound.shape, memory.data(), bytes};
  in_context([&] { return str("input ", quote(spec.name)); },
             [&] { quantize_tensor(bound, *spec.quantization, integers); });
  bound = integers;
}

// Whether it was a tensor for the model to check.
bool Signature::bind_one(size_t place, const TensorList::Entry& entry, TensorView& bound) const {
  const Spec& spec = inputs_[place];
  if (spec.fixed) {
    if (is_unchanged(*spec.fixed, entry)) return false;
    // A .pte has None in the place of a text, and marks it so.
    if (spec.resizable && entry.value && std::holds_alternative<std::string>(*entry.value)) {
      return false;
    }
    fail_with(str("input ", quote(spec.name), ": expected ", value_text(*spec.fixed), ", but got ",
                  value_text(entry),
                  "; the value was fixed at export, so leave it out or export again"));
  }
  if (spec.optional && spec.dtype == DType::kUnknown) return false;
  if (entry.value) {
    if (std::holds_alternative<std::monostate>(*entry.value)) return false;
    fail_with(str("input ", quote(spec.name), ": expected ", type_text(spec), ", but got ",
                  value_text(entry), ", which is not a tensor"));
  }
  bound = entry.tensor;
  return true;
}

// Describes the first input that does not fit, or gives "". With `as_declared` no input may be
// resized, and sizes of one name must agree.
std::string Signature::find_mismatch(std::span<const TensorView> bound, bool as_declared) const {
  struct Witness {
    int64_t size;
    size_t input;
  };
  // A name's size is that of its first axis in an input that fits.
  std::map<std::string_view, Witness> witnesses;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].optional || !has_rank(inputs_[i], bound[i]) || !fits(inputs_[i], bound[i]))
      continue;
    for (int axis = 0; axis < bound[i].shape.size(); ++axis) {
      const Spec::Axis& declared = (*inputs_[i].shape)[axis];
      if (declared.size < 0) witnesses.emplace(declared.name, Witness{bound[i].shape[axis], i});
    }
  }

  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Spec& spec = inputs_[i];
    if (is_absent(bound[i])) continue;
    bool wrong = !may_take(spec, bound[i]) || (as_declared && !has_sizes(spec, bound[i]));
    std::vector<std::string> sizes;
    std::vector<std::string> sources;
    for (size_t axis = 0; spec.shape && axis < spec.shape->size(); ++axis) {
      const Spec::Axis& declared = (*spec.shape)[axis];
      const auto found = declared.size < 0 ? witnesses.find(declared.name) : witnesses.end();
      if (found == witnesses.end() || found->second.input == i) {
        sizes.push_back(axis_text(declared));
        continue;
      }
      sizes.push_back(str(found->second.size));
      const std::string source = quote(inputs_[found->second.input].name);
      if (std::ranges::count(sources, source) == 0) sources.push_back(source);
      wrong = wrong || (as_declared && !spec.optional && has_rank(spec, bound[i]) &&
                        bound[i].shape[static_cast<int64_t>(axis)] != found->second.size);
    }
    if (!wrong) continue;
    const std::string known =
        sources.empty() ? "" : str(" = ", list(sizes), ", as in ", join(sources, " and "));
    return str(
        "input ", quote(spec.name), ": expected ", type_text(spec), known, ", but got ",
        bound[i].dtype, ' ', bound[i].shape,
        takes_type(spec, bound[i]) ? note_on_size(spec, bound[i]) : note_on_type(spec, bound[i]));
  }
  return {};
}

void Signature::refuse(std::span<const TensorView> bound, std::string_view reason) const {
  const std::string mismatch = find_mismatch(bound, true);
  if (!mismatch.empty()) fail_with(str(mismatch, "\n  ", reason));
  std::vector<std::string> given;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (is_absent(bound[i])) continue;
    given.push_back(str(printable(inputs_[i].name), ' ', bound[i].dtype, ' ', bound[i].shape));
  }
  fail_with(str("the model cannot take ", join_some(given, "; "), ": ", reason));
}

void Signature::fail_unknown(const TensorList& given, const std::string& name) const {
  if (name.empty()) {
    fail_with(lone_ ? "an input without a name must be the only one that is given"
                    : str("an input has no name, but the model has ", inputs_.size(), " inputs"));
  }
  const Spec* likely = suggest(inputs_, given, name);
  fail_with(str("unknown input ", quote(name),
                likely == nullptr ? "" : str("; did you mean ", quote(likely->name), '?')));
}

void Signature::fail_missing(std::span<const TensorView> bound) const {
  std::vector<std::string> names;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i].optional && is_absent(bound[i])) names.push_back(quote(inputs_[i].name));
  }
  fail_with(str(names.size() == 1 ? "missing input " : "missing inputs ", join_some(names, ", ")));
}

void Signature::fail_with(const std::string& problem) const {
  std::vector<std::string> inputs;
  for (const Spec& input : inputs_) {
    const std::string takes = input.fixed ? str("= ", value_text(*input.fixed)) : type_text(input);
    const char* note = input.fixed ? " (fixed)" : input.optional ? " (unused)" : "";
    inputs.push_back(str(printable(input.name), ' ', takes, note));
  }
  fail(Code::kInvalidInput, problem,
       "\n  the model takes: ", inputs.empty() ? "no inputs" : join_some(inputs, "; "));
}

}  // namespace twite

#include "convert/same_inputs.h"

#include <cstring>

#include "base/error.h"
#include "convert/layouts.h"
#include "runtime/real_values.h"
#include "runtime/signature.h"

namespace twite::conversion {
namespace {

bool on_one_grid(const Spec& first, const Spec& second) {
  const auto& ours = first.quantization;
  const auto& theirs = second.quantization;
  return first.dtype == second.dtype &&
         (!ours || !theirs ||
          (ours->scales == theirs->scales && ours->zero_points == theirs->zero_points));
}

// A quantized input takes floats. What cannot be converted stays, for the run to refuse.
Tensor retyped(const TensorView& given, const Spec& first, const Spec& second) {
  const bool is_coded = first.quantization && !is_float(given.dtype) && !on_one_grid(first, second);
  Tensor reals;
  TensorView from = given;
  if (is_coded) {
    const Quantization& how = *first.quantization;
    reals = Tensor(DType::kF32, given.shape);
    read_real_values(given, {how.scales, how.zero_points, how.axis}, reals.as<float>());
    from = view_of(reals);
  }
  const bool stays = is_float(from.dtype) && !is_float(second.dtype);
  Tensor result(stays ? from.dtype : second.dtype, given.shape);
  convert(from.dtype, from.data, result.dtype(), result.data(), result.count());
  return result;
}

Tensor rearranged(const Tensor& given, const Spec& second) {
  const auto has_sizes = [&](const Dims& shape) { return fits(second, {second.dtype, shape}); };
  const int64_t item = dtype_bits(given.dtype()) / 8;
  if (has_sizes(given.shape()) || item == 0) return given;
  for (const auto& [shape, turn] : other_layouts(given.shape())) {
    if (!has_sizes(shape)) continue;
    Tensor turned(given.dtype(), shape);
    for (int64_t i = 0, count = given.count(); i < count; ++i) {
      std::memcpy(turned.data() + (turn.place_of(i) * item), given.data() + (i * item),
                  static_cast<size_t>(item));
    }
    return turned;
  }
  return given;
}

Dims sizes_of(const std::vector<Spec::Axis>& axes) {
  Dims sizes;
  for (const Spec::Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

// The sizes of another model's image, with its channels at the end where ours has them.
Dims in_layout_of(const Dims& ours, Dims theirs) {
  const int last = ours.size() - 1;
  if (last < 3) return theirs;
  const auto has_moved = [&](int from, int to) {
    return ours[to] > 0 && theirs[from] == ours[to] && theirs[to] != ours[to];
  };
  const int split = has_moved(last, 1) ? last : has_moved(1, last) ? 2 : 1;
  std::rotate(theirs.begin() + 1, theirs.begin() + split, theirs.end());
  return theirs;
}

}  // namespace

InputPairs::InputPairs(std::span<const Spec> first, std::span<const Spec> second) : first_(first) {
  std::vector<const Spec**> unpaired;
  partners_.reserve(first.size());
  for (const Spec& input : first) {
    const Spec* partner = find_spec(second, input.name);
    if (partner == nullptr && !input.alias.empty()) partner = find_spec(second, input.alias);
    partners_.push_back(partner != nullptr && !partner->optional ? partner : nullptr);
    if (partner == nullptr && !input.optional) unpaired.push_back(&partners_.back());
  }
  std::vector<const Spec*> wanting;
  for (const Spec& input : second) {
    if (!input.optional && std::ranges::count(partners_, &input) == 0) wanting.push_back(&input);
  }
  if (wanting.empty()) return;
  if (wanting.size() != unpaired.size()) {
    Signature(second).fail_with(str("nothing in the first model goes with the second one's input ",
                                    quote(wanting[0]->name), "; try them the other way round"));
  }
  for (size_t i = 0; i < wanting.size(); ++i) *unpaired[i] = wanting[i];
}

std::vector<Spec> InputPairs::narrowed() const {
  std::vector<Spec> inputs(first_.begin(), first_.end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (partners_[i] == nullptr || !partners_[i]->shape) continue;
    const std::vector<Spec::Axis>& axes = *partners_[i]->shape;  // NOLINT(*-optional-access)
    auto& ours = inputs[i].shape;
    if (!ours) ours = axes;
    if (ours->size() != axes.size() || axes.size() > kMaxRank) continue;
    const Dims mine = sizes_of(*ours);
    const Dims theirs = in_layout_of(mine, sizes_of(axes));
    const auto may_be = [](int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; };
    if (!std::ranges::equal(mine, theirs, may_be)) continue;
    for (int axis = 0; axis < theirs.size(); ++axis) {
      if (theirs[axis] >= 0) (*ours)[axis].size = theirs[axis];
    }
  }
  return inputs;
}

TensorList InputPairs::translate(const TensorList& given) const {
  TensorList inputs;
  for (size_t i = 0; i < first_.size(); ++i) {
    const TensorList::Entry* entry = given.find(first_[i].name);
    if (partners_[i] == nullptr || entry == nullptr || entry->value) continue;
    const Spec& second = *partners_[i];
    inputs.set(second.name, view_of(rearranged(retyped(entry->tensor, first_[i], second), second)));
  }
  return inputs;
}

}  // namespace twite::conversion

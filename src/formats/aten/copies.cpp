// Copies, casts, and the operators that give a copy with a part replaced.
#include <array>

#include "formats/aten/views.h"

namespace twite::aten {
namespace {

// The device and the memory format change no element.
Results converted_copy(const Call& call) {
  const Value x = call.self();
  const DType dtype =
      call.has("other") ? call.tensor("other").dtype() : call.dtype("dtype", x.dtype());
  return {make::cast(x, dtype)};
}

// The argument `src`, made fit to replace something of this type.
Value source_for(const Call& call, const Type& type) {
  Value source = call.value("src", type.dtype);
  while (source.rank() > type.rank()) source = make::squeeze(source, {0});
  return make::broadcast(source, type.shape);
}

Results whole_copy(const Call& call) { return {source_for(call, call.self().type())}; }

Results copy_to_slice(const Call& call) {
  const Value x = call.self();
  const Stretch stretch = sliced_stretch(call, x);
  Type type = x.type();
  type.shape[stretch.axis] = stretch.count;
  return {with_stretch(x, stretch, source_for(call, type))};
}

Results copy_to_selection(const Call& call) {
  const Value x = call.self();
  const Stretch stretch = selected_stretch(call, x);
  Type type = x.type();
  type.shape.erase(type.shape.begin() + stretch.axis);
  return {with_stretch(x, stretch, make::unsqueeze(source_for(call, type), {stretch.axis}))};
}

Results copy_to_places(const Call& call, Value places) {
  const Value x = call.self();
  return {with_places(x, places, source_for(call, {x.dtype(), places.shape()}))};
}

Results copy_to_diagonal(const Call& call) {
  return copy_to_places(call, diagonal_of(call, places_in(call.self())));
}

Results copy_to_strided(const Call& call) {
  const Size offset = call.has("storage_offset") ? call.size("storage_offset") : 0;
  return copy_to_places(
      call, strided(places_in(call.self()), call.sizes("size"), call.sizes("stride"), offset));
}

constexpr Effect kMayBeSelf = Effect::kSelfIfUnchanged;

constexpr Operator kCopyRows[] = {
    {"clone", converted_copy, "self memory_format=None"},
    {"_to_copy", converted_copy, "self FACTORY non_blocking=False memory_format=None"},
    {"contiguous", converted_copy, "self memory_format=None", kMayBeSelf},
    {"type_as", converted_copy, "self other", kMayBeSelf},
    {"to.dtype", converted_copy, "self dtype non_blocking=False copy=False memory_format=None",
     kMayBeSelf},
    {"to.device", converted_copy,
     "self device dtype non_blocking=False copy=False memory_format=None", kMayBeSelf},
    {"to.other", converted_copy, "self other non_blocking=False copy=False memory_format=None",
     kMayBeSelf},
    {"to.dtype_layout", converted_copy,
     "self FACTORY non_blocking=False copy=False memory_format=None", kMayBeSelf},
    {"copy", whole_copy, "self src non_blocking=False"},
    {"slice_scatter", copy_to_slice, "self src dim=0 start=None end=None step=1"},
    {"select_scatter", copy_to_selection, "self src dim index"},
    {"diagonal_scatter", copy_to_diagonal, "self src offset=0 dim1=0 dim2=1"},
    {"as_strided_scatter", copy_to_strided, "self src size stride storage_offset=None"},
};

}  // namespace

Value places_in(Value x) {
  return make::reshape(make::iota(x.builder(), product(x.shape())), x.shape());
}

Value with_stretch(Value x, const Stretch& stretch, Value part) {
  Builder& builder = x.builder();
  const int axis = stretch.axis;
  if (stretch.step != 1) {
    const Value indices = make::iota(builder, stretch.count) * make::size(builder, stretch.step) +
                          make::size(builder, stretch.start);
    return builder.add(op::Scatter{axis}, {x, indices, part});
  }
  const Size end = stretch.start + stretch.count;
  std::vector<Value> parts;
  if (stretch.start != 0) parts.push_back(make::slice(x, axis, 0, stretch.start));
  parts.push_back(part);
  if (end != x.size(axis)) parts.push_back(make::slice(x, axis, end, x.size(axis) - end));
  return make::concat(parts, axis);
}

Value with_places(Value x, Value places, Value part) {
  const Shape flat{product(places.shape())};
  const std::array operands{make::reshape(x, {product(x.shape())}), make::reshape(places, flat),
                            make::reshape(part, flat)};
  return make::reshape(x.builder().add(op::Scatter{}, operands), x.shape());
}

std::span<const Operator> copy_operators() { return kCopyRows; }

}  // namespace twite::aten

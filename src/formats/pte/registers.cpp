#include "formats/pte/registers.h"

#include "formats/aten/arithmetic.h"
#include "formats/lowering/expect.h"
#include "graph/make.h"

namespace twite::pte {

Value as_in_memory(Value tensor, const Entry& entry) {
  return make::transpose(tensor, entry.order);
}

Value from_memory(Value tensor, const Entry& entry) {
  return make::transpose(tensor, inverse_permutation(entry.order));
}

Registers::Registers(const Method& method, Builder& builder) : method_(method) {
  for (const Entry& entry : method.entries) {
    aten::Argument& held = held_.emplace_back(entry.literal);
    if (entry.kind != Entry::Kind::kTensor || entry.last_read == 0 || entry.is_state) continue;
    if (entry.constant) {
      held = {from_memory(builder.add_constant(entry.constant, entry.name), entry)};
    } else if (entry.dtype != DType::kUnknown && element_count(entry.sizes) == 0) {
      held = {make::constant(builder, Tensor(entry.dtype, entry.sizes))};
    }
  }
}

aten::Argument Registers::read(Builder& user, Place place) const {
  if (place == kNowhere) return {};
  const Entry& entry = method_.entries[place];
  if (entry.kind == Entry::Kind::kList) {
    aten::Argument::List items;
    for (const Place item : entry.items) items.push_back(read(user, item));
    return {std::move(items)};
  }
  const Place owner = method_.owner(place);
  const aten::Argument& held = held_[owner];
  if (const auto* late = held.as<aten::LateNumber>()) {
    return {aten::LateNumber{user.capture(late->value)}};
  }
  const auto* tensor = held.as<Value>();
  if (tensor == nullptr) {
    lowering::expect(entry.kind != Entry::Kind::kTensor, "nothing defines the value ", place);
    return held;
  }
  const Value whole = user.capture(*tensor);
  if (entry.sizes == method_.entries[owner].sizes) return {whole};
  return {make::reshape(whole, to_shape(entry.sizes))};
}

Value Registers::value(Builder& user, Place place) const {
  const aten::Argument held = read(user, place);
  const auto* text = held.as<std::string>();
  if (text == nullptr) return aten::to_value(user, held, method_.entries[place].dtype);
  const Tensor bytes(DType::kU8, {std::ssize(*text)});
  text->copy(bytes.as<char>(), text->size());
  return make::constant(user, bytes);
}

void Registers::write(Place place, Value value, bool changes) {
  const Entry& entry = method_.entries[place];
  const Place owner = method_.owner(place);
  value = make::cast(value, entry.dtype);
  if (entry.kind != Entry::Kind::kTensor) {
    value = make::reshape(value, {});
    if (entry.dtype == DType::kI64) {
      held_[owner] = {aten::size_in(value, changes)};
    } else {
      held_[owner] = {aten::LateNumber{value}};
    }
    return;
  }
  lowering::expect(value.rank() == entry.sizes.size(), "the value ", place, " is ", value.type(),
                   ", but the file records ", entry.sizes);
  if (entry.dynamism == Entry::Sizes::kFixed) {
    for (int axis = 0; axis < value.rank(); ++axis) {
      value.builder().require_equal(value.size(axis), entry.sizes[axis],
                                    "a size differs from the one that was fixed at export");
    }
    value = make::reshape(value, to_shape(method_.entries[owner].sizes));
  }
  held_[owner] = {value};
}

}  // namespace twite::pte

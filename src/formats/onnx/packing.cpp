// Small codes, packed densely into words. Both ways go through digits: of a group, and of a word.
#include <bit>

#include "formats/lowering/margins.h"
#include "formats/onnx/call.h"

namespace twite::onnx {
namespace {

// `digits` codes below `radix` make a number of `bits` bits.
struct Grouping {
  int64_t radix = 0;
  int64_t digits = 0;
  int64_t bits = 0;
};

Grouping grouping_of(const Call& call) {
  if (call.has("bits")) {
    expect(!call.has("radix") && !call.has("group_size"), "it has both bits and a radix");
    return {int64_t{1} << call.integer("bits"), 1, call.integer("bits")};
  }
  const int64_t radix = call.integer("radix");
  const int64_t digits = call.integer("group_size");
  expect(radix >= 2 && radix <= 256 && digits >= 1, "its radix or group_size is out of range");
  int64_t numbers = 1;
  for (int64_t i = 0; i < digits; ++i) {
    expect(numbers <= INT64_MAX / radix, "a group does not fit in 63 bits");
    numbers *= radix;
  }
  return {radix, digits, static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(numbers - 1)))};
}

Value place_values(Builder& builder, int64_t radix, int64_t digits) {
  Ints powers{1};
  while (std::ssize(powers) < digits) powers.push_back(powers.back() * radix);
  return make::constant(builder, Tensor::from_ints(DType::kI64, {digits}, powers));
}

// Along the last axis, each run of `digits` becomes a number. The least significant comes first.
Value from_digits(Value x, int64_t radix, int64_t digits) {
  Shape shape = x.shape();
  shape.back() = ceil_div(shape.back(), digits);
  Margins margins(x.rank());
  margins.end.back() = shape.back() * digits - x.size(-1);
  Shape runs = shape;
  runs.emplace_back(digits);
  const Value filled = grow(x, margins, op::Pad::Mode::kConstant, make::scalar_like(x, 0));
  const Value terms = make::reshape(filled, runs) * place_values(x.builder(), radix, digits);
  return make::reshape(make::reduce(terms, Reduction::kSum, {x.rank()}), shape);
}

Value to_digits(Value x, int64_t radix, int64_t digits) {
  const Value shifted = make::unsqueeze(x, {x.rank()}) / place_values(x.builder(), radix, digits);
  Shape shape = x.shape();
  shape.back() = shape.back() * digits;
  return make::reshape(make::binary(BinaryFn::kMod, shifted, make::size(x.builder(), radix)),
                       shape);
}

Results pack(const Call& call) {
  const Value x = call.input(0, 1);
  expect(x.dtype() == DType::kU8, "the codes must be uint8, not ", x.dtype());
  const int axis = call.axis(x.rank(), -1);
  const Grouping group = grouping_of(call);
  const DType word = call.dtype("output_type", DType::kU8);
  const Value codes = make::move_axis(make::cast(x, DType::kI64), axis, -1);
  const Value bits = to_digits(from_digits(codes, group.radix, group.digits), 2, group.bits);
  return {make::move_axis(make::cast(from_digits(bits, 2, dtype_bits(word)), word), -1, axis)};
}

Results unpack(const Call& call) {
  const Value x = call.input(0, 1);
  expect(x.dtype() == DType::kU8 || x.dtype() == DType::kU32,
         "the words must be uint8 or uint32, not ", x.dtype());
  const int axis = call.axis(x.rank(), -1);
  const Grouping group = grouping_of(call);
  const Size count = call.builder().sizes_in(call.scalar_input(1), "the count")[0];
  const Size used = ceil_div(count, group.digits) * group.bits;
  const int64_t word_bits = dtype_bits(x.dtype());
  call.builder().require_equal(ceil_div(used, word_bits), x.size(axis),
                               "the number of words is not what the count needs");
  const Value words = make::move_axis(make::cast(x, DType::kI64), axis, -1);
  const Value bits = make::slice(to_digits(words, 2, word_bits), -1, 0, used);
  const Value codes = to_digits(from_digits(bits, 2, group.bits), group.radix, group.digits);
  return {make::move_axis(make::cast(make::slice(codes, -1, 0, count), DType::kU8), -1, axis)};
}

constexpr Operator kPackingOperators[] = {
    {"Pack", pack, 1, "axis bits=1|2|3|4|5|6|7|8 group_size output_type=2|12 radix"},
    {"Unpack", unpack, 2, "axis bits=1|2|3|4|5|6|7|8 group_size radix"},
};

}  // namespace

std::span<const Operator> packing_operators() { return kPackingOperators; }

}  // namespace twite::onnx

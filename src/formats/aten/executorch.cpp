// The operators that ExecuTorch's exporter puts in place of PyTorch's own.
#include "formats/aten/algebra.h"

namespace twite::aten {
namespace {

// The order of the axes in memory changes no element.
Results reordered_copy(const Call& call) { return {call.self()}; }

Results reordered_zeros(const Call& call) {
  return {
      make::broadcast(make::scalar(call.builder(), call.result_dtype(), 0), call.sizes("size"))};
}

// The numbers in each byte, along a new last axis. Of two the high one comes first, and of four the
// low one. Both are stored with an offset.
Value numbers_in_bytes(Value bytes, int bits) {
  const Ints shifts = bits == 4 ? Ints{4, 0} : Ints{0, 2, 4, 6};
  const Value whole = make::unsqueeze(make::cast(bytes, DType::kI32), {-1});
  const Value moved =
      combined(BinaryFn::kShiftRight, whole,
               make::constant(whole.builder(),
                              Tensor::from_ints(DType::kI32, {std::ssize(shifts)}, shifts)));
  return combined(BinaryFn::kAnd, moved, (1 << bits) - 1) - (1 << (bits - 1));
}

// Only the rows that are looked up become floats. Each has one scale, or one for each group.
Results quantized_embedding(const Call& call) {
  const Value indices = call.tensor("indices");
  const auto rows_of = [&](Value table) {
    return call.builder().add(op::Gather{.axis = 0, .from_end = false}, {table, indices});
  };
  const int bits = call.name().find("_4bit") != std::string_view::npos   ? 4
                   : call.name().find("_2bit") != std::string_view::npos ? 2
                                                                         : 8;
  const Value table = call.tensor("weight", 2, 2);
  const Value scales = call.tensor("weight_scales", 1, 2);
  const Size width = table.size(1) * (8 / bits);
  const Size groups = scales.rank() == 2 ? scales.size(1) : 1;
  const auto grouped = [&](Value rows, const Size& length) {
    return make::reshape(as_real(rows), joined(indices.shape(), {groups, length}));
  };
  const Value rows = rows_of(table);
  Value y = grouped(bits == 8 ? rows : numbers_in_bytes(rows, bits), floor_div(width, groups));
  if (call.has("weight_zero_points")) {
    y = y - like(grouped(rows_of(call.tensor("weight_zero_points")), 1), y);
  }
  y = y * like(grouped(rows_of(scales), 1), y);
  return {make::reshape(y, joined(indices.shape(), {width}))};
}

Results quantized_sum(const Call& call) {
  const DType dtype = call.self().dtype();
  const auto convert = [&](const char* function, Value x, std::string_view side) {
    std::vector<Passed> passed{{{}, {x}}};
    for (const char* part : {"_scale", "_zero_point", "_quant_min", "_quant_max"}) {
      passed.push_back({{}, call[str(side, part)]});
    }
    passed.push_back({{}, {dtype}});
    const Resolved inner = find_operator(str("quantized_decomposed.", function, "_per_tensor"));
    return inner.row->lower({*inner.row, inner.name, std::move(passed), {&call.builder()}}).at(0);
  };
  const Value a = convert("dequantize", call.self(), "a");
  return {convert("quantize", a + convert("dequantize", call.tensor("b"), "b"), "out")};
}

constexpr Operator kExecuTorchOperators[] = {
    {"dim_order_ops._clone_dim_order dim_order_ops._to_dim_order_copy", reordered_copy,
     "self non_blocking=False dim_order=None"},
    {"dim_order_ops._empty_dim_order", reordered_zeros, "size dim_order=None"},
    {"quantized_decomposed.add", quantized_sum,
     "a a_scale a_zero_point a_quant_min a_quant_max b b_scale b_zero_point b_quant_min "
     "b_quant_max out_scale out_zero_point out_quant_min out_quant_max"},
    {"quantized_decomposed.embedding_2bit quantized_decomposed.embedding_2bit.dtype "
     "quantized_decomposed.embedding_4bit quantized_decomposed.embedding_4bit.dtype "
     "quantized_decomposed.embedding_byte quantized_decomposed.embedding_byte.dtype",
     quantized_embedding,
     "weight weight_scales weight_zero_points weight_quant_min weight_quant_max indices "
     "dtype=None"},
};

}  // namespace

std::span<const Operator> executorch_operators() { return kExecuTorchOperators; }

}  // namespace twite::aten

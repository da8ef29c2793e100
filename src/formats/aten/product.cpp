// Matrix products and their kin.

#include "formats/aten/algebra.h"
#include "formats/lowering/einsum.h"

namespace twite::aten {
namespace {

Value tensor_at(const Call& call, size_t position) {
  const auto* value = call[position].as<Value>();
  expect(value != nullptr, "its argument ", position, " must be a tensor");
  return *value;
}

Results matrix_product(const Call& call) { return {make::matmul(call.self(), tensor_at(call, 1))}; }

Results linear(const Call& call) {
  return {
      affine(call.tensor("input", 1), call.tensor("weight", 1, 2), call.optional_tensor("bias"))};
}

Value outer_of(Value a, Value b) {
  const DType dtype = promote_types(a.dtype(), b.dtype());
  return make::unsqueeze(make::cast(a, dtype), {1}) * make::cast(b, dtype);
}

Value summed_products(Value a, Value b) { return einstein_sum("bik,bkj->ij", {a, b}); }

Results outer_product(const Call& call) { return {outer_of(call.self(), tensor_at(call, 1))}; }

// With a beta of 0, not even a NaN in the first argument counts.
template <Value (*Multiply)(Value, Value)>
Results add_product(const Call& call) {
  const Value y = scaled(Multiply(tensor_at(call, 1), tensor_at(call, 2)), call.real("alpha"));
  const double beta = call.real("beta");
  return {beta == 0 ? y : y + scaled(like(call.self(), y), beta)};
}

Results einsum(const Call& call) {
  return {einstein_sum(call.text("equation"), call.tensors("tensors"))};
}

Results bilinear(const Call& call) {
  const Value y = einstein_sum("...i,oij,...j->...o",
                               {call.self(), call.tensor("weight"), call.tensor("input2")});
  return {call.has("bias") ? y + call.tensor("bias") : y};
}

// Each operand lacks the axes in its `expand` list.
Results trilinear(const Call& call) {
  const auto rank = call.self().rank() + std::ssize(call.integers("expand1"));
  if (rank > kMaxRank) fail_rank(static_cast<size_t>(rank));
  const auto labels_without = [&](const char* name) {
    const Dims absent = call.axes(name, static_cast<int>(rank));
    std::string labels;
    for (int axis = 0; axis < rank; ++axis) {
      if (!absent.contains(axis)) labels += static_cast<char>('a' + axis);
    }
    return labels;
  };
  const std::string equation = str(labels_without("expand1"), ",", labels_without("expand2"), ",",
                                   labels_without("expand3"), "->", labels_without("sumdim"));
  return {einstein_sum(equation, {call.self(), call.tensor("i2"), call.tensor("i3")})};
}

Value contracted(Value a, Value b, const Ints& of_a, const Ints& of_b) {
  expect(of_a.size() == of_b.size(), "the two lists of axes differ in length");
  std::string left;
  std::string right;
  for (int axis = 0; axis < a.rank(); ++axis) left += static_cast<char>('A' + axis);
  for (int axis = 0; axis < b.rank(); ++axis) right += static_cast<char>('a' + axis);
  for (size_t i = 0; i < of_a.size(); ++i) {
    right[make::axis_in(of_b[i], b.rank())] = left[make::axis_in(of_a[i], a.rank())];
  }
  return einstein_sum(str(left, ",", right), {a, b});  // The labels left over are in order.
}

Results tensordot(const Call& call) {
  return {contracted(call.self(), call.tensor("other"), call.integers("dims_self"),
                     call.integers("dims_other"))};
}

Results inner_product(const Call& call) {
  const Value a = call.self();
  const Value b = call.tensor("other");
  return {a.rank() == 0 || b.rank() == 0 ? a * b : contracted(a, b, {-1}, {-1})};
}

Results vector_dot(const Call& call) {
  const Value terms = call.self() * call.tensor("y");
  const Dims axes = call.axes("dim", terms.rank());
  return {make::squeeze(make::reduce(terms, Reduction::kSum, axes), axes)};
}

Results chained_product(const Call& call) {
  Value y;
  for (Value x : call.tensors("tensors")) y = y ? make::matmul(y, x) : x;
  return {y};
}

Results matrix_power(const Call& call) {
  Value square = call.tensor("self", 2);
  int64_t exponent = call.integer("n");
  if (exponent < 0) fail(Code::kUnsupported, "a negative power of a matrix");
  const Size size = square.size(-1);
  Value y;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) y = y ? make::matmul(y, square) : square;
    square = make::matmul(square, square);
  }
  if (y) return {y};
  return {make::broadcast(
      equals(positions(call.builder(), size, 0, 2), positions(call.builder(), size, 1, 2)),
      square.shape())};
}

Results kronecker(const Call& call) {
  const DType dtype = call.promoted({"self", "other"});
  const int rank = std::max(call.self().rank(), call.tensor("other").rank());
  const Value a = make::with_rank(call.value("self", dtype), rank);
  const Value b = make::with_rank(call.value("other", dtype), rank);
  Shape coarse;
  Shape fine;
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    coarse = joined(coarse, {a.size(axis), 1});
    fine = joined(fine, {1, b.size(axis)});
    shape.push_back(a.size(axis) * b.size(axis));
  }
  return {make::reshape(make::reshape(a, coarse) * make::reshape(b, fine), shape)};
}

// Without an axis, it takes the first of size 3.
Results cross_product(const Call& call) {
  const Value a = call.tensor("self", 1);
  const Value b = call.tensor("other", a.rank(), a.rank());
  int axis = 0;
  while (axis + 1 < a.rank() && a.size(axis) != 3) ++axis;
  if (call.has("dim")) axis = call.axis("dim", a.rank());
  const auto turned = [&](Value x, const Shape& order) {
    call.builder().require_equal(x.size(axis), 3, "a cross product takes vectors of 3");
    return make::gather(x, make::sizes(call.builder(), order), axis);
  };
  return {turned(a, {1, 2, 0}) * turned(b, {2, 0, 1}) -
          turned(a, {2, 0, 1}) * turned(b, {1, 2, 0})};
}

constexpr Operator kProductOperators[] = {
    {"_trilinear", trilinear, "i1 i2 i3 expand1 expand2 expand3 sumdim unroll_dim=1"},
    {"addbmm", add_product<summed_products>, "self batch1 batch2 beta=1 alpha=1"},
    {"addmm", add_product<make::matmul>, "self mat1 mat2 beta=1 alpha=1"},
    {"addmv", add_product<make::matmul>, "self mat vec beta=1 alpha=1"},
    {"addr", add_product<outer_of>, "self vec1 vec2 beta=1 alpha=1"},
    {"baddbmm", add_product<make::matmul>, "self batch1 batch2 beta=1 alpha=1"},
    {"bilinear", bilinear, "input1 input2 weight bias=None"},
    {"cross", cross_product, "self other dim=None"},
    {"dot", matrix_product, "self tensor"},
    {"einsum", einsum, "equation tensors path=None"},
    {"inner", inner_product, "self other"},
    {"kron", kronecker, "self other"},
    {"linalg_cross", cross_product, "self other dim=-1"},
    {"linalg_matrix_power matrix_power", matrix_power, "self n"},
    {"linalg_multi_dot", chained_product, "tensors"},
    {"linalg_vecdot", vector_dot, "x y dim=-1"},
    {"linear", linear, "input weight bias=None"},
    {"matmul linalg_matmul vdot", matrix_product, "self other"},
    {"mm bmm", matrix_product, "self mat2"},
    {"mv", matrix_product, "self vec"},
    {"outer ger", outer_product, "self vec2"},
    {"tensordot", tensordot, "self other dims_self dims_other"},
};

}  // namespace

std::span<const Operator> product_operators() { return kProductOperators; }

}  // namespace twite::aten

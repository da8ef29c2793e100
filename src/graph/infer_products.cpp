// The typing rules of matmul, attention, convolution and pooling.
#include "graph/infer.h"
#include "graph/typing.h"

namespace twite {
namespace {

// Far above any real window, and low enough that products of two of them cannot overflow.
constexpr int64_t kMaxWindowNumber = int64_t{1} << 24;

void check_window(const Window& window, const Type& x, const Typing& in) {
  const int rank = window.rank();
  if (rank < 1 || rank > 3) {
    fail(Code::kUnsupported, "a window over ", rank, " axes is not supported, only over 1 to 3");
  }
  Typing::demand(x.rank() == rank + 2, "the input's rank does not fit the kernel's");
  Typing::demand(window.stride.size() == rank && window.dilation.size() == rank &&
                     std::ssize(window.pad_begin) == rank && std::ssize(window.pad_end) == rank,
                 "the strides, dilations and pads do not fit the kernel's rank");
  for (int i = 0; i < rank; ++i) {
    for (int64_t number : {window.kernel[i], window.stride[i], window.dilation[i]}) {
      Typing::demand(number >= 1, "a kernel size, stride or dilation is below 1");
      Typing::demand(number <= kMaxWindowNumber, "a kernel size, stride or dilation is too large");
    }
    for (const Size& pad : {window.pad_begin[i], window.pad_end[i]}) {
      in.at_most(pad, kMaxSymbolValue, "a pad is too large");
      in.at_most(-kMaxSymbolValue, pad, "a pad is too far below 0");
    }
  }
  element_count(window.kernel);  // Fails on overflow.
}

int64_t reach(const Window& window, int axis) {
  return (window.kernel[axis] - 1) * window.dilation[axis] + 1;
}

// The result of sliding `window` over x, with x's channels.
Type slide(const Window& window, const Type& x, const Typing& in) {
  check_window(window, x, in);
  Type result = x;
  for (int i = 0; i < window.rank(); ++i) {
    in.at_most(0, window.pad_begin[i], "a pad is negative");
    in.at_most(0, window.pad_end[i], "a pad is negative");
    const Size starts = x.shape[i + 1] + window.pad_begin[i];
    const Size room = starts + window.pad_end[i] - reach(window, i);
    const int64_t stride = window.stride[i];
    Size& size = result.shape[i + 1];
    size = window.ceil_mode ? min(ceil_div(room, stride) + 1, ceil_div(starts, stride))
                            : floor_div(room, stride) + 1;
    in.at_most(1, size, "the input is smaller than the window: give the model a larger one");
  }
  return result;
}

void check_weights(const Window& window, int64_t groups, const Type& weights, const Typing& in) {
  Typing::demand(weights.rank() == window.rank() + 2, "the weights' rank does not fit the input's");
  for (int i = 0; i < window.rank(); ++i) {
    in.equal(weights.shape[i + 2], window.kernel[i], "the weights do not have the kernel's size");
  }
  Typing::demand(groups >= 1, "there are no groups");
  in.equal(floor_mod(weights.shape[0], groups), 0, "the channels do not divide into the groups");
}

void check_operands(const Epilogue& epilogue, const Typing& in) {
  in.demand_count(2 + (epilogue.bias ? 1 : 0) + (epilogue.residual ? 1 : 0));
  in.demand_same_dtype();
}

Type with_epilogue(const Epilogue& epilogue, Type result, const Typing& in) {
  if (epilogue.bias) {
    in.same_shape(in[2].shape, {result.shape.back()}, "the bias does not fit the channels");
  }
  if (epilogue.residual) {
    in.same_shape(in[in.count() - 1].shape, result.shape, "the residual does not fit the result");
  }
  if (!epilogue.activation.is_identity()) {
    const UnaryRow& row = row_of(epilogue.activation.fn);
    Typing::demand(is_float(result.dtype) && row.on_floats != nullptr && !row.gives_bool,
                   "the activation does not map floats to floats");
  }
  return result;
}

}  // namespace

Type rule(const op::MatMul& op, const Typing& in) {
  check_operands(op.epilogue, in);
  const Shape& a = in[0].shape;
  const Shape& b = in[1].shape;
  Typing::demand(in[0].dtype != DType::kBool, "it takes numbers");
  Typing::demand(a.size() >= 2 && (b.size() == 2 || b.size() == a.size()), "the ranks do not fit");
  const auto rows = [](const Shape& x, bool swapped) { return x[x.size() - (swapped ? 1 : 2)]; };
  in.equal(rows(a, !op.transpose_a), rows(b, op.transpose_b), "the matrices' inner sizes differ");
  Shape shape(a.begin(), a.end() - 2);
  if (b.size() > 2) shape = broadcast_together(in.builder(), shape, {b.begin(), b.end() - 2});
  shape.push_back(rows(a, op.transpose_a));
  shape.push_back(rows(b, !op.transpose_b));
  return with_epilogue(op.epilogue, {in[0].dtype, shape}, in);
}

Type rule(const op::Attention& op, const Typing& in) {
  Typing::demand(in.count() == 3 || in.count() == 4, "it takes 3 or 4 operands");
  in.demand_same_dtype();
  Typing::demand_float(in[0]);
  for (size_t i = 0; i < in.count(); ++i) Typing::demand(in[i].rank() == 4, "a rank is not 4");
  const Shape query = permuted(in[0].shape, op.order(op::Attention::kQuery));
  const Shape key = permuted(in[1].shape, op.order(op::Attention::kKey));
  const Shape value = permuted(in[2].shape, op.order(op::Attention::kValue));
  in.at_most(1, key[1], "the keys have no heads");
  in.equal(key[0], query[0], "the keys' batch is not the queries'");
  if (query[1] != key[1]) {
    in.equal(floor_mod(query[1], key[1]), 0, "the heads do not divide among the keys' heads");
  }
  in.equal(key[3], query[3], "the keys' depth is not the queries'");
  in.same_shape(value, {key[0], key[1], key[2], value[3]}, "the values do not fit the keys");
  const Shape scores{query[0], query[1], query[2], key[2]};
  for (size_t i = 0; i < scores.size() && in.count() == 4; ++i) {
    in.builder().require(
        {Check::Kind::kEqualOrOne, in[3].shape[i], scores[i], "the mask does not fit the scores"});
  }
  const Shape result{query[0], query[1], query[2], value[3]};
  return {in[0].dtype, permuted(result, inverse_permutation(op.order(op::Attention::kResult)))};
}

Type rule(const op::Conv& op, const Typing& in) {
  check_operands(op.epilogue, in);
  Typing::demand_float(in[0]);
  Type result = slide(op.window, in[0], in);
  check_weights(op.window, op.groups, in[1], in);
  in.equal(in[0].shape.back(), in[1].shape[1] * op.groups,
           "the input's channels are not those that the weights take");
  result.shape.back() = in[1].shape[0];
  return with_epilogue(op.epilogue, result, in);
}

Type rule(const op::ConvTranspose& op, const Typing& in) {
  check_operands(op.epilogue, in);
  Typing::demand_float(in[0]);
  const Window& window = op.window;
  check_window(window, in[0], in);
  check_weights(window, op.groups, in[1], in);
  in.equal(in[0].shape.back(), in[1].shape[0],
           "the input's channels are not those that the weights take");
  Type result = in[0];
  for (int i = 0; i < window.rank(); ++i) {
    Size& size = result.shape[i + 1];
    size =
        (size - 1) * window.stride[i] + reach(window, i) - window.pad_begin[i] - window.pad_end[i];
    in.at_most(0, size, "the pads are larger than the result");
  }
  result.shape.back() = in[1].shape[1] * op.groups;
  return with_epilogue(op.epilogue, result, in);
}

Type rule(const op::ConvWeightGradient& op, const Typing& in) {
  check_operands({}, in);
  Typing::demand_float(in[0]);
  Typing::demand(op.groups >= 1, "there are no groups");
  Type forward = slide(op.window, in[0], in);
  Typing::demand(in[1].rank() == forward.rank(), "the ranks differ");
  forward.shape.back() = in[1].shape.back();
  in.same_shape(in[1].shape, forward.shape, "the gradient does not fit the convolution");
  for (const Size& channels : {in[0].shape.back(), in[1].shape.back()}) {
    in.equal(floor_mod(channels, op.groups), 0, "the channels do not divide into the groups");
  }
  Type result{in[0].dtype, {in[1].shape.back(), floor_div(in[0].shape.back(), op.groups)}};
  result.shape.insert(result.shape.end(), op.window.kernel.begin(), op.window.kernel.end());
  return result;
}

Type rule(const op::Pool& op, const Typing& in) {
  using Kind = op::Pool::Kind;
  Type result = slide(op.window, in.only(), in);
  if (op.kind != Kind::kMax && op.kind != Kind::kArgMax) Typing::demand_float(in[0]);
  if (op.kind == Kind::kArgMax) result.dtype = DType::kI64;
  return result;
}

Type rule(const op::PoolGradient& op, const Typing& in) {
  check_operands({}, in);
  Typing::demand_float(in[0]);
  Typing::demand(op.pool.kind != op::Pool::Kind::kArgMax, "an index has no gradient");
  in.same_shape(in[1].shape, slide(op.pool.window, in[0], in).shape,
                "the gradient does not fit the pooling");
  return in[0];
}

}  // namespace twite

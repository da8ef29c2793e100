// Operators that work along axes.
#include "formats/caffe2/call.h"
#include "formats/lowering/formulas.h"

namespace twite::caffe2 {
namespace {

Value without_axes(const Call& call, Value y, const Dims& axes) {
  return call.op.integer("keepdims", 1) != 0 ? y : make::squeeze(y, axes);
}

Value reduced(const Call& call, Value x, Reduction how) {
  Dims axes(call.op.integers("axes"));
  if (axes.empty()) axes = Dims::range(x.rank());
  return without_axes(call, make::reduce(x, how, axes), axes);
}

Value reduce(Call& call) {
  return reduced(call, call.input(0), static_cast<Reduction>(call.form.row->detail));
}

Value reduce_norm(Call& call) {
  const double p = call.form.row->detail;
  return lowering::norm_root(reduced(call, lowering::norm_power(call.input(0), p), Reduction::kSum),
                             p);
}

Value arg_reduce(Call& call) {
  const Value x = call.input(0);
  const op::ArgReduce search{call.axis(x.rank(), -1), call.form.is("ArgMax")};
  return without_axes(call, call.builder.add(search, {x}), {search.axis});
}

Value top_k(Call& call) {
  const Value x = call.input(0);
  const Shape k = call.sizes(1, "k");
  expect(k.size() == 1, "k must be one number");
  const std::vector<Value> best =
      call.builder.add_many(op::TopK{call.axis(x.rank(), -1), k[0]}, {&x, 1});
  call.later = {best[1]};
  return best[0];
}

// Over all the axes from `axis` on.
Value softmax(Call& call) {
  const Value x = call.input(0);
  const Value rows = as_matrix(x, call.axis(x.rank(), 1));
  return make::reshape(call.builder.add(op::Softmax{1}, {rows}), x.shape());
}

Value normalize(Call& call) {
  const Value x = call.input(0);
  const Value sum = make::reduce(x * x, Reduction::kSum, {call.axis(x.rank(), -1)});
  return x / make::binary(BinaryFn::kMax, lowering::norm_root(sum, 2), make::scalar_like(x, 1e-12));
}

constexpr const char* kReduceArguments = "axes keepdims";

constexpr Operator reducing(const char* name, Reduction how) {
  return {name, reduce, 1, 0, kReduceArguments, static_cast<uint8_t>(how)};
}

constexpr Operator kReductionOperators[] = {
    {"ArgMax", arg_reduce, 1, 0, "axis keepdims select_last_index=0"},
    {"ArgMin", arg_reduce, 1, 0, "axis keepdims select_last_index=0"},
    {"Normalize", normalize, 1, kKeepsAxes, "axis"},
    {"ReduceL1", reduce_norm, 1, 0, kReduceArguments, 1},
    {"ReduceL2", reduce_norm, 1, 0, kReduceArguments, 2},
    reducing("ReduceMax", Reduction::kMax),
    reducing("ReduceMean", Reduction::kMean),
    reducing("ReduceMin", Reduction::kMin),
    reducing("ReduceSum", Reduction::kSum),
    {"Softmax", softmax, 1, kKeepsAxes | kInt8, "axis"},
    {"TopK", top_k, 2, 0, "axis k largest=1 sorted"},
};

}  // namespace

std::span<const Operator> reduction_operators() { return kReductionOperators; }

}  // namespace twite::caffe2
